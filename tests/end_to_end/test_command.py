"""The command as users run it: real engines, real workers, and exit statuses."""

from __future__ import annotations

import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from client import ROOT, SINC
from proxy import proxy, script

CORPUS = ROOT / "corpus"
TORCH = ["--engine", "torch", "--python", sys.executable]


def test_the_readme_command_shows_known_bugs_in_pytorch(run, tmp_path):
    readme = (ROOT / "README.md").read_text().splitlines()
    arguments = shlex.split(
        next(line for line in readme if line.startswith("./run fuzz")), comments=True
    )[1:]
    summary = run(*arguments, "--python", sys.executable, "--json")
    counts = [summary[key] for key in ("passed", "failed", "inconclusive", "unsupported")]
    assert summary["cases"] == sum(counts)
    assert summary["inconclusive"] < 0.05 * summary["cases"]
    findings = summary["findings"]
    assert {finding["status"] for finding in findings} == {"known"}
    assert {"sinc", "layer_norm"} <= {op for one in findings for op in one["culprits"]}
    # The bug of `y.mul_(y)` has forms in several ops, and one row.
    assert [one["corpus_entry"] for one in findings].count("torch-aliased-in-place-tangent") == 1
    sinc = next(finding for finding in findings if finding["ops"] == ["sinc"])
    shown = subprocess.run([sys.executable, tmp_path / sinc["repro"]], capture_output=True)
    assert shown.returncode == 1
    assert b"Finite differences give -3.28986" in shown.stdout


# PyTorch and its LAPACK choose these kernels by the processor's instructions.
DEPEND_ON_THE_PROCESSOR = [
    "torch-addmv-zero-alpha-ignores-beta",
    "torch-batched-lu-on-threads",
    "torch-convolution-bfloat16-channels-last",
    "torch-convolution-bfloat16-unused-taps",
    "torch-convolution-channels-last-crash",
    "torch-convolution-channels-last-loses-terms",
    "torch-convolution-channels-last-unwritten",
    "torch-convolution-float16-batch-sum",
    "torch-eig-phase-check-of-large-cotangent",
    "torch-eigvals-gradient-after-balancing",
]
DEPEND_ON_THE_BUILD = [
    # It crashes in conda-forge's build and trips an assertion in PyPI's, which is another identity.
    "torch-index-reduce-16-bit-crash",
    # In one form, conda-forge's LAPACK gives a wrong number and PyPI's leads to NaN.
    "torch-spectral-norm-second-derivative",
]


@pytest.mark.parametrize("engine", [["--engine", "native"], ["--engine", "libtorch"], TORCH])
def test_the_corpus_replays_as_recorded(run, tmp_path, engine):
    # Recording into a copy also shows that each failure still reduces to the identity on file.
    others = shutil.ignore_patterns(*DEPEND_ON_THE_PROCESSOR, *DEPEND_ON_THE_BUILD)
    copy = shutil.copytree(CORPUS, tmp_path / "corpus", ignore=others)
    entries = run("corpus", *engine, "--corpus", copy, "--record", "--json")["entries"]
    assert {entry["status"] for entry in entries} <= {"known", "expected"}
    for entry in entries:
        (file,) = (path.relative_to(copy) for path in copy.rglob(f"{entry['name']}/entry.json"))
        assert (copy / file).read_text() == (CORPUS / file).read_text()


def test_a_finding_goes_from_new_to_known(run, tmp_path):
    (tmp_path / "mine").mkdir()
    engine = ["--engine", "libtorch"]
    campaign = ["fuzz", *engine, "--corpus", "mine", "--ops", "hardsigmoid", "--statements", "1"]
    campaign += ["--cases", "010", "--json"]
    summary = run(*campaign, status=1)
    (finding,) = summary["findings"]
    assert (summary["cases"], finding["status"], finding["statements"]) == (10, "new", 1)
    assert run("check", finding["case"], *engine, "--json", status=1)["failed"] == 1
    assert run("check", "gradfuzz-out/findings", "--json")["failed"] == 0

    # The same bug on another engine has the same id, and a folder of its own.
    again = run("reduce", Path(finding["case"]).with_name("original.json"), *TORCH, "--json")
    assert again["repro"] == f"gradfuzz-out/findings/{finding['id']}-torch/repro.py"

    add = ["corpus", "add", finding["case"], "--corpus", "mine", "--name", "sixth", "--why", "1/6"]
    run(*add)
    assert "exists already" in run(*add, status=2).stderr
    assert run(*campaign, "--out", "second")["findings"][0]["status"] == "known"
    assert (tmp_path / "mine" / "sixth" / "repro.cpp").exists()

    sinc = ["fuzz", *engine, "--corpus", "mine", "--ops", "sinc", "--statements", "1", "--json"]
    run("corpus", "add", SINC, *engine, "--corpus", "mine", "--name", "sixth", "--same-bug")
    findings = run(*sinc, "--cases", "60", "--out", "third", status=1)["findings"]
    # The other bug in sinc was not listed.
    entries = {one["id"]: one.get("corpus_entry") for one in findings}
    assert entries.pop("6a579bab") == "sixth"
    assert set(entries.values()) == {None}
    # The same case gives the same wrong number on another engine of the framework.
    (replayed,) = run("corpus", *TORCH, "--corpus", "mine", "--all", "--json")["entries"]
    assert replayed["status"] == "known"


def test_shards_split_the_cases(run):
    def names(shard, cases):
        return run("gen", "--shard", shard, "--cases", cases, "--json")["files"]

    assert sorted(names("0/2", "3") + names("1/2", "3")) == names("0/1", "6")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fuz"], 'no command "fuz"'),
        (["fuzz", "--engine", "pytorch"], "native, libtorch, torch"),
        (["fuzz", "--time", "soon"], "90s, 20m or 8h"),
        (["fuzz", "--cases", "-1"], "whole number"),
        (["fuzz", "--ops", "sine"], 'no op "sine"'),
        (["fuzz", "--shard", "3/2"], "I/N"),
        (["fuzz", "--device", "gpu"], "cuda:N"),
        (["fuzz", "--fault", "none-such"], "unknown fault"),
        (["fuzz", "--engine", "native,libtorch"], "take several engines"),
        (["check", str(SINC), "--engine", "native,native"], "each engine once"),
        (["kinks", "--engine", "native,libtorch", "--worker", "mine"], "a name of your own"),
        (["check", "missing.json"], "missing.json: no such file"),
        (["reduce", str(SINC / "case.json")], "nothing to reduce"),
    ],
)
def test_wrong_usage_exits_2(run, arguments, words):
    assert words in run(*arguments, "--json", status=2)["error"]


def test_an_invalid_file_is_named_and_the_others_are_still_judged(run, tmp_path):
    text = (SINC / "case.json").read_text()
    (tmp_path / "good.json").write_text(text)
    (tmp_path / "bad.json").write_text(text.replace('"sinc"', '"sink"'))
    done = run("check", "bad.json", "good.json", status=2)
    assert 'bad.json: statements[0].op: unknown op "sink"' in done.stderr
    assert "good.json: pass" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--engine", "torch", "--python", "/no/python"], "no such program"),
        (["--engine", "libtorch", "--device", "cuda:99"], "cuda:99"),
        (["--out", "/dev/null/store"], "cannot make the store"),
    ],
)
def test_work_that_cannot_be_done_exits_3(run, arguments, words):
    assert words in run("fuzz", "--cases", "1", *arguments, status=3).stderr


@pytest.mark.parametrize(
    ("misbehaviour", "kind", "words"),
    [
        ("os.abort()", "crash", "signal 6"),
        ("reply = b'x' * 40", "crash", "broke the protocol"),
        ("write(outer, reply[:20]); os._exit(7)", "crash", "status 7"),
        ("time.sleep(60)", "hang", "did not answer"),
    ],
)
def test_a_misbehaving_worker_is_a_finding_and_the_campaign_goes_on(
    run, gradfuzz, tmp_path, misbehaviour, kind, words
):
    worker = proxy(gradfuzz, tmp_path / "worker", misbehaviour)
    campaign = ["--ops", "erf,cos,atan,erfc", "--statements", "1", "--cases", "8", "--seed", "2"]
    summary = run("fuzz", "--worker", worker, *campaign, "--timeout", "2s", "--json", status=1)
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["ops"]) == (kind, ["erf"])
    assert words in finding["defect"]["message"]
    (reproducer,) = tmp_path.glob("gradfuzz-out/findings/*/repro.cpp")
    assert "run < 12" in reproducer.read_text()
    assert summary["cases"] == 8
    assert summary["passed"] > 0


def test_a_run_that_compares_nothing_fails(run, gradfuzz, tmp_path):
    declining = """reply = b'GFZ1' + struct.pack('<II', 24, 0) + b'{"status":"unsupported"}'"""
    worker = proxy(gradfuzz, tmp_path / "worker", declining, when="True")
    assert (
        "no op is left to test" in run("fuzz", "--worker", worker, "--cases", "5", status=3).stderr
    )


def test_conform_says_what_is_wrong_with_a_worker(run, gradfuzz, tmp_path):
    assert run("conform", "--engine", "libtorch", "--json")["wrong"] == 0
    # It takes erf for erfc, and offers an op that there is not.
    before = """request = request.replace(b'"erfc"', b'"erf" ')"""
    after = """reply = reply.replace(b'"sinh"', b'"sinn"')"""
    worker = proxy(gradfuzz, tmp_path / "worker", before=before, after=after)
    rules = run("conform", "--worker", worker, "--json", status=1)
    hello, mapping, _in_place = (rule for rule in rules["rules"] if rule["result"] == "WRONG")
    assert '`ops` has "sinn"' in hello["detail"]
    assert mapping["rule"] == "The mapping of erfc gives its values"
    assert "and should be" in mapping["detail"]


def test_check_shows_engines_side_by_side(run):
    arguments = ["check", SINC, "--engine", "native,libtorch"]
    row = next(line for line in run(*arguments, status=1).stdout.splitlines() if "nan *" in line)
    assert row.split() == ["g1", "-3.2898681337", "-3.2898681337", "nan", "*"]
    (result,) = run(*arguments, "--json", status=1)["results"]
    assert [one["outcome"] for one in result["engines"].values()] == ["pass", "fail"]
    assert result["tensors"][-1]["engines"]["libtorch"] == ["nan"]


def test_python_may_be_a_wrapper_script(run, tmp_path):
    text = f'#!/bin/sh\necho starting\nexec {shlex.quote(sys.executable)} "$@"\n'
    wrapper = script(tmp_path / "my python", text)
    (engine,) = run("engines", "--engine", "torch", "--python", wrapper, "--json")["engines"]
    assert engine["available"]


def test_a_terminal_gets_a_live_line_and_ctrl_c_a_summary(gradfuzz, tmp_path):
    screen, terminal = pty.openpty()
    command = [gradfuzz, "fuzz", "--time", "1h", "--jobs", "1", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal) as child:
        os.close(terminal)
        shown = b""
        while shown.count(b"\r\033[K") < 6:
            shown += os.read(screen, 4096)
        child.send_signal(signal.SIGINT)
        summary = json.loads(child.communicate()[0])
    os.close(screen)
    assert b"inconclusive" in shown
    assert summary["interrupted"]
    assert child.returncode == 0
