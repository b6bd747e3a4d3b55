"""The quick form of bench/faults.py: the default campaign finds each fault, and minimizes it."""

from __future__ import annotations

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from client import ROOT

# Far more than any fault needs; a run ends at its first failure.
BUDGET = ["--cases", "60000", "--max-failures", "1", "--seed", "1", "--jobs", "1", "--no-mutants"]
BUDGET += ["--size", "small"]


def test_every_fault_is_found_and_minimized(gradfuzz, tmp_path):
    worker = gradfuzz.with_name("gradfuzz-native-worker")
    listing = subprocess.check_output([worker, "--list-faults"], text=True).splitlines()
    faults = dict(line.split("\t")[:2] for line in listing)
    assert len(faults) >= 40

    def statements(fault):
        command = [gradfuzz, "fuzz", "--fault", fault, *BUDGET, "--out", tmp_path / fault, "--json"]
        command += ["--dtype", faults[fault]]
        done = subprocess.run(command, capture_output=True, text=True)
        findings = json.loads(done.stdout)["findings"]
        assert len(findings) == 1, f"{fault} was not found: {done.stderr}"
        (finding,) = findings
        # A race may show on every run or on some.
        assert (finding["status"], done.returncode) in [("new", 1), ("flaky", 0)], fault
        # The same case is right without the fault, so it is the fault that was found.
        assert subprocess.run([gradfuzz, "check", finding["case"]]).returncode in (0, 3), fault
        return finding["statements"]

    with ThreadPoolExecutor(2) as pool:
        sizes = dict(zip(faults, pool.map(statements, faults)))
    assert max(sizes.values()) <= 6, sizes
    assert sorted(sizes.values())[len(sizes) // 2] <= 3


def test_a_fault_in_each_way_of_differentiating_is_found(run):
    needs = {"sinh": "c128", "mse_loss": "autocast", "atan": "vmap", "cos": "wrong-third"}
    needs |= dict.fromkeys(("irfft", "svd", "dropout", "sparse_embedding", "lstm"), "wrong-")
    preload = ROOT / "tests" / "support" / "preloads" / "planted_autodiff.py"
    options = ["--ops", ",".join(needs), "--dtype", "f64,f32,c128", "--statements", "1"]
    options += ["--size", "small", "--cases", "1500", "--seed", "1", "--jobs", "1", "--json"]
    summary = run("fuzz", "--engine", "torch", "--preload", preload, *options, status=1)
    cases = []
    for op, word in needs.items():
        found = [
            f for f in summary["findings"] if f" in {op} " in f["title"] and word in f["title"]
        ]
        assert found, op
        cases.append(min(found, key=lambda finding: len(finding["title"]))["case"])
    assert "9 passed" in run("check", "--engine", "torch", *cases).stdout


def test_with_no_fault_nothing_is_found(gradfuzz, tmp_path):
    command = [gradfuzz, "fuzz", "--cases", "10000", "--audit", "4", "--out", tmp_path, "--json"]
    summary = json.loads(subprocess.check_output(command))
    assert (summary["findings"], summary["oracle_faults"], summary["unsupported"]) == ([], 0, 0)
    assert summary["passed"] > 9500
    assert min(summary["judged_by"].values()) > 2000


def test_nor_in_narrow_types_and_casts(run):
    summary = run("fuzz", "--cases", "6000", "--dtype", "f64,f32,f16,bf16", "--json")
    assert (summary["findings"], summary["oracle_faults"]) == ([], 0)
    assert summary["passed"] > 5700
    assert set(summary["coverage"]["ops"]["to"]) == {"f64", "f32", "f16", "bf16"}
