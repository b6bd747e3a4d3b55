"""A known bug hides no other, and no alarm is lost."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from cases import call, case, leaf
from client import ROOT, SINC
from nights import kill_after, until
from proxy import proxy

HARDSIGMOID = ROOT / "corpus" / "bugs" / "torch" / "torch-hardsigmoid-float32-slope"
TORCH = ("--engine", "torch", "--python", sys.executable)
WRONG = ("--preload", ROOT / "bench" / "wrong_gradient.py")
NIGHT = ("fuzz", *TORCH, "--ops", "hardsigmoid", "--statements", "1", "--cases", "30", "--json")
FAULT = ("fuzz", "--fault", "gelu-wrong-form", "--ops", "gelu", "--statements", "1", "--jobs", "1")


def rows(summary):
    return [(finding["status"], finding["severity"]) for finding in summary["findings"]]


@pytest.fixture
def scale(monkeypatch):
    def by(factor):
        monkeypatch.setenv("WRONG_OPS", "hardsigmoid")
        monkeypatch.setenv("WRONG_FACTOR", str(factor))

    return by


@pytest.mark.parametrize("factor", [-3, 1.01])
def test_lost_digits_in_the_corpus_hide_no_wrong_gradient(run, scale, factor):
    scale(factor)
    assert rows(run(*NIGHT, *WRONG, status=1))[0] == ("new", "silent")


def test_nor_do_they_in_a_store_or_under_a_mark(run, scale, tmp_path):
    (tmp_path / "none").mkdir()
    night = (*NIGHT, "--corpus", "none", "--marks", "marks.txt")
    (tmp_path / "marks.txt").touch()
    first = run(*night, "--fail-on", "silent,corner")
    assert rows(first) == [("new", "precision")]
    known = first["findings"][0]["id"]
    run("findings", "mark", known, "--accepted", "--marks", "marks.txt")
    assert rows(run(*night, "--out", "fresh")) == [("known", "precision")]

    scale(-3)
    for store in ("gradfuzz-out", "another"):
        worst = run(*night, *WRONG, "--out", store, "--fail-on", "silent", status=1)["findings"][0]
        assert (worst["status"], worst["severity"]) == ("new", "silent")
        assert worst["id"] != known


def test_a_replay_that_is_wrong_in_another_way_is_an_alarm(run, scale, tmp_path):
    shutil.copytree(HARDSIGMOID, tmp_path / "corpus" / "entry")
    replay = ("corpus", *TORCH, "--corpus", "corpus", "--json")
    assert run(*replay)["entries"][0]["status"] == "known"
    scale(1.01)
    assert "another way" in run(*replay, *WRONG, status=1)["entries"][0]["note"]


CRASHES_IN_THE_FIRST_PROCESS = """
import os, pathlib
from gradfuzz.op_table import OpTable

apply, mark = OpTable.apply, pathlib.Path(__file__).with_suffix(".crashed")
# A fork inherits this, as it does its addresses.
is_first = not mark.exists()

def crashing(table, call, operands):
    if call.op == {op!r} and is_first:
        mark.touch()
        os.abort()
    return apply(table, call, operands)

OpTable.apply = crashing
"""


@pytest.mark.parametrize("op", ["hardsigmoid", "sinc"], ids=["case", "form"])
def test_a_bug_that_fails_in_another_way_in_one_process_is_still_known(run, tmp_path, op):
    shutil.copytree(HARDSIGMOID, tmp_path / "corpus" / "entry")
    run("corpus", "add", SINC, *TORCH, "--corpus", "corpus", "--name", "entry", "--same-bug")
    preload = tmp_path / "preload.py"
    preload.write_text(CRASHES_IN_THE_FIRST_PROCESS.format(op=op))
    replayed = run("corpus", *TORCH, "--corpus", "corpus", "--preload", preload, "--json")
    assert preload.with_suffix(".crashed").exists()
    assert replayed["entries"][0]["status"] == "known"


def with_a_wild_access(gradfuzz, path, raises):
    """A worker whose erf crashes, or raises where that holds. Its first process has `is_first`."""
    before = (
        "is_first = globals().get('is_first', not os.path.exists(__file__ + '.ran'));"
        "open(__file__ + '.ran', 'a').close()"
    )
    misbehaviour = (
        "head = json.loads(request[12 : 12 + struct.unpack('<I', request[4:8])[0]]);"
        "is_scalar = head['case']['inputs'][0]['shape'] == [];"
        f"status = 'error' if {raises} else 'crash';"
        "text = json.dumps({'status': status, 'message': 'it holds no memory'}).encode();"
        "reply = b'GFZ1' + struct.pack('<II', len(text), 0) + text"
    )
    return "--worker", proxy(gradfuzz, path, misbehaviour, before=before), "--corpus", "corpus"


@pytest.mark.parametrize(
    ("raises", "result"),
    [
        ("is_first and not is_scalar", "known bug"),
        # Here it is the entry's own case that raises.
        ("is_first and is_scalar", "known bug"),
        ("not is_scalar", "WRONG"),
    ],
)
def test_a_known_crash_explains_an_exception_only_if_another_process_crashes(
    run, gradfuzz, tmp_path, raises, result
):
    (tmp_path / "corpus").mkdir()
    subject = case([leaf("x0", 1)], [call("v0", "erf", "x0")], "v0", seeds=[])
    (tmp_path / "case.json").write_text(json.dumps(subject))
    crashing = with_a_wild_access(gradfuzz, tmp_path / "crashing", False)
    run("corpus", "add", "case.json", *crashing, "--name", "entry", "--why", "It crashes.")
    wild = with_a_wild_access(gradfuzz, tmp_path / "wild", raises)
    rules = run("conform", *wild, "--ops", "erf", "--json", status=int(result == "WRONG"))["rules"]
    assert [rule["result"] for rule in rules if "of erf gives" in rule["rule"]] == [result]


WRONG_BY_MORE_EACH_TIME = """
import itertools
from gradfuzz.op_table import OpTable

apply, factors = OpTable.apply, itertools.count(2)
OpTable.apply = lambda *arguments: apply(*arguments) * next(factors)
"""


def test_the_reproducer_of_a_number_that_varies_makes_many_runs(run, tmp_path):
    # Leftover memory may hold the right number by chance.
    (tmp_path / "preload.py").write_text(WRONG_BY_MORE_EACH_TIME)
    for name, preload in [("varies", ["--preload", "preload.py"]), ("steady", [])]:
        run("corpus", "add", SINC, *TORCH, *preload, "--corpus", ".", "--name", name, "--why", "no")
        assert ("in range(50)" in (tmp_path / name / "repro.py").read_text()) == (name == "varies")


def test_an_entry_of_the_first_release_knows_its_bug_and_no_other(run, scale):
    night = (*NIGHT, "--corpus", ROOT / "tests" / "fixtures" / "format-1" / "corpus")
    assert rows(run(*night)) == [("known", "precision")]
    scale(-3)
    assert rows(run(*night, *WRONG, "--out", "other", status=1))[0] == ("new", "silent")


def alarms(run, status):
    return run("findings", "--alarms", "--json", status=status)["findings"]


def test_an_alarm_outlives_a_killed_night(run, gradfuzz, tmp_path):
    log = tmp_path / "log"
    endless = [gradfuzz, *FAULT, "--time", "1h", "--seed", "1", "--out", tmp_path / "gradfuzz-out"]
    kill_after(endless, lambda: until(lambda: "\nnew " in log.read_text()), log)
    night = (*FAULT, "--cases", "20", "--json")
    assert rows(run(*night, "--seed", "2", "--night", "next", status=1))[0][0] == "new"
    assert alarms(run, 1)
    assert rows(run(*night, "--seed", "3"))[0][0] == "known"
    assert not alarms(run, 0)


def test_two_campaigns_at_once_both_raise_it(run, gradfuzz, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as stream:
        command = [gradfuzz, *FAULT, "--time", "1h", "--seed", "1"]
        first = subprocess.Popen(command, cwd=tmp_path, stdout=stream, stderr=stream)
    try:
        until(lambda: "\nnew " in log.read_text())
        second = run(*FAULT, "--cases", "20", "--seed", "2", "--json", status=1)
    finally:
        first.terminate()
    assert first.wait() == 1
    shared = second["findings"][0]["id"]
    assert f"\nnew {shared}" in log.read_text()
    assert shared in {finding["id"] for finding in alarms(run, 1)}


def test_a_failure_whose_reduction_is_interrupted_is_counted(gradfuzz, tmp_path):
    # The worker passes the probes, then fails once, and interrupts gradfuzz as that is looked into.
    worker = proxy(
        gradfuzz,
        tmp_path / "worker",
        f"os.kill(os.getppid(), {int(signal.SIGINT)}); time.sleep(0.5); sys.exit()",
        when="b'\"backward\"' in request",
    )
    command = [gradfuzz, "fuzz", "--worker", worker, "--ops", "erf", "--jobs", "1", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (1, 1)
