"""Large cases, through the command."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

TORCH = ("--engine", "torch", "--device", "cpu", "--python", sys.executable)
LAYOUTS = {
    "channels_last": {},
    "permuted": {"order": [2, 0, 3, 1]},
    "sliced": {},
    "unaligned": {},
}
BOUNDARIES = {
    "grid-limit": (65536, 65535),
    "split-k-tail": (1025, 1024),
    "long-index-list": (2049, 2048),
}


def drawn(seed, low=0.25, high=0.75):
    return {"distribution": "uniform", "seed": seed, "low": low, "high": high}


def write_case(folder, op, shape, dtype="f64", attributes=None, x=None, u=None, **fields):
    """The gradient of an op whose result has its operand's shape."""
    form = {"shape": shape, "dtype": dtype}
    call = {"results": ["y"], "op": op, "operands": ["x"], "attributes": attributes or {}}
    query = {"query": "grad", "of": ["y"], "wrt": ["x"], "cotangents": ["u"], "results": ["g"]}
    case = {
        "format": "gradfuzz-case",
        "version": 2,
        "inputs": [{"name": "x", "grad": True, **form, "recipe": drawn(1), **(x or {})}],
        "statements": [call],
        "outputs": ["y"],
        "seeds": [{"name": "u", **form, "recipe": drawn(2, -1, 1), **(u or {})}],
        "queries": [query],
        **fields,
    }
    file = folder / f"{op}-{len(list(folder.glob('*.json')))}.json"
    file.write_text(json.dumps(case))
    return file


def test_each_planted_fault_is_found_and_reduced_to_its_boundary(gradfuzz, tmp_path):
    worker = gradfuzz.with_name("gradfuzz-native-worker")
    listing = subprocess.check_output([worker, "--list-large-faults"], text=True).splitlines()
    faults = [line.split("\t")[:3] for line in listing]
    assert len(faults) >= 10

    def find(fault):
        name, dtype, op = fault
        command = [gradfuzz, "fuzz", "--fault", name, "--ops", op, "--dtype", dtype, "--json"]
        command += ["--size", "large", "--cases", "3000", "--max-failures", "1", "--jobs", "1"]
        done = subprocess.run([*command, "--out", tmp_path / name], capture_output=True, text=True)
        findings = json.loads(done.stdout)["findings"]
        assert len(findings) == 1, f"{name} was not found: {done.stderr}"
        (finding,) = findings
        assert op in finding["ops"], name
        assert finding["statements"] <= 3, name
        assert subprocess.run([gradfuzz, "check", finding["case"]]).returncode == 0, name
        assert Path(finding["case"]).stat().st_size < 8000, name
        assert Path(finding["repro"]).stat().st_size < 12_000, name
        return name, [(one["fails_at"], one["passes_at"]) for one in finding["boundaries"]]

    with ThreadPoolExecutor(2) as pool:
        found = dict(pool.map(find, faults))
    # Three threads leave no remainder of a length that they divide.
    assert {(3, 2), (4, 3)} & set(found["thread-remainder"])
    for name, boundary in BOUNDARIES.items():
        assert boundary in found[name], name


def test_with_no_fault_nothing_is_found_and_the_sizes_are_counted(run):
    types = "--dtype", "f64,f32,f16,bf16"
    summary = run("fuzz", "--size", "large", "--cases", "250", *types, "--json")
    assert (summary["findings"], summary["oracle_faults"]) == ([], 0)
    assert summary["passed"] > 225
    coverage = summary["coverage"]
    assert sum(sum(counts[1:]) > 0 for counts in coverage["sizes"].values()) > 60
    assert set(LAYOUTS) <= {name for names in coverage["layouts"].values() for name in names}
    assert coverage["threaded"]


@pytest.mark.parametrize("dtype", ["f64", "bf16"])
def test_a_reproducer_draws_the_same_bits(run, tmp_path, dtype):
    """PyTorch is wrong only at one element, whose value the reproducer must draw too."""
    preload = tmp_path / "wrong.py"
    preload.write_text(
        "import os, torch\n"
        "sin = torch.sin\n"
        "def wrong(x):\n"
        "    y = sin(x)\n"
        "    if x.numel() > 5000 and 'MENDED' not in os.environ:\n"
        "        kept = (torch.arange(x.numel()) != 5000).reshape(x.shape)\n"
        "        y = torch.where(kept, y, y.detach())\n"
        "    return y\n"
        "torch.sin = wrong\n"
    )
    case = write_case(tmp_path, "sin", [70_001], dtype)
    finding = run("reduce", case, *TORCH, "--preload", preload, "--json")
    assert [(one["fails_at"], one["passes_at"]) for one in finding["boundaries"]] == [(5001, 5000)]
    assert "fails at 5001, passes at 5000" in (tmp_path / finding["report"]).read_text()
    assert len(finding["snippet"]["source"].splitlines()) <= 15
    source = run("repro", case, *TORCH, "--preload", preload, "--json")["source"]
    assert "RandomState" in source
    repro = [sys.executable, "-c", source]
    assert subprocess.run(repro).returncode == 1
    assert subprocess.run(repro, env={**os.environ, "MENDED": "1"}).returncode == 0


def test_a_recipe_is_numpys_stream(run, tmp_path):
    case = write_case(tmp_path, "exp", [70_000])
    defect = run("check", case, "--fault", "grid-limit", "--json", status=1)["results"][0]["defect"]
    (at,) = defect["index"]
    x, u = (np.random.RandomState(seed).random_sample(70_000)[at] for seed in (1, 2))
    assert defect["libtorch"] == pytest.approx(np.exp(0.25 + 0.5 * x) * (2 * u - 1), rel=1e-15)


@pytest.mark.parametrize("engine", ["native", "libtorch", "torch", "jax", "paddle"])
def test_each_layout_keeps_the_values(run, tmp_path, engine):
    for name, fields in LAYOUTS.items():
        laid_out = {"layout": name, **fields}
        write_case(tmp_path, "exp", [2, 8, 5, 33], x=laid_out, u=laid_out, threads=2)
    summary = run("check", *tmp_path.glob("*.json"), "--engine", engine, "--json")
    assert summary["passed"] == len(LAYOUTS)


def test_jax_overflows_in_a_long_float16_log_softmax(run, tmp_path):
    case = write_case(tmp_path, "log_softmax", [131_072], "f16", {"dim": 0})
    (result,) = run("check", case, "--engine", "jax", "--json", status=1)["results"]
    assert (result["defect"]["kind"], result["defect"]["engine"]) == ("wrong-value", "-inf")


def test_a_case_past_the_memory_is_refused_before_it_runs(run, tmp_path):
    case = write_case(tmp_path, "sin", [4096, 4096])
    (result,) = run("check", case, "--memory", "500m", "--json", status=3)["results"]
    assert "past --memory" in result["reason"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": [8192, 8192]}, "elements"),
        ({"x": {"recipe": drawn(1, 2, 1)}}, "high must not be below low"),
        ({"x": {"recipe": {**drawn(1), "set": [[64, 0]]}}}, "element 64 of 64"),
        ({"x": {"layout": "permuted", "order": [0, 0]}}, "order"),
        ({"threads": 0}, "threads"),
        ({"version": 1}, "version"),
    ],
)
def test_a_bad_large_case_is_named_with_its_cause(run, tmp_path, change, cause):
    case = write_case(tmp_path, "sin", **{"shape": [8, 8], **change})
    message = run("show", case, status=2).stderr
    assert case.name in message
    assert cause in message


def test_an_unknown_size_is_refused(run):
    assert "small, large" in run("fuzz", "--size", "huge", status=2).stderr
