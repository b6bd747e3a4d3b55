"""The store across nights, kills, shards and merges, through the command."""

from __future__ import annotations

import json
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from client import ROOT, SINC
from nights import assert_holds, kill_after, rows, until
from proxy import HAS_ERF, proxy, script

SHORT = ["--cases", "120", "--audit", "0", "--jobs", "1", "--no-mutants", "--ops", "add,mul,sin"]
FAULT = ["--fault", "pruned-diamond"]
DIAMOND = "1f4b9ef9"
TABLES = ("runs", "summaries", "findings", "files", "sightings")


def statuses(result):
    return {finding["id"]: finding["status"] for finding in result["findings"]}


@pytest.fixture
def worker_that(gradfuzz, tmp_path):
    """A native worker that runs this line on every case with `erf`, or else as `when` says."""

    def make(line, when=HAS_ERF):
        return proxy(gradfuzz, tmp_path / "worker", line, when)

    return make


def test_four_nights_see_new_known_fixed_and_regressed(run):
    nights = [(FAULT, "new", 1), (FAULT, "known", 0), ([], "fixed", 0), (FAULT, "regressed", 1)]
    for seed, (fault, status, exit_status) in enumerate(nights, 1):
        summary = run("fuzz", *SHORT, *fault, "--json", status=exit_status)
        assert (summary["seed"], statuses(summary)) == (seed, {DIAMOND: status})
        assert statuses(run("findings", "--json")) == {DIAMOND: status}
        assert (
            len(run("findings", "--alarms", "--json", status=exit_status)["findings"])
            == exit_status
        )
    (finding,) = run("findings", "--status", "regressed", "--engine", "native", "--json")[
        "findings"
    ]
    assert finding["first_night"] != finding["last_night"]
    assert finding["first_version"] == finding["last_version"] == summary["engine"]["version"]
    assert run("findings", "--kind", "crash", "--json")["findings"] == []
    assert "is not one of new" in run("findings", "--status", "old", status=2).stderr


def test_a_night_asks_for_the_slope_on_each_kink(run):
    summary = run("fuzz", "--ops", "abs", "--cases", "1", "--json")
    assert summary["kinks"] == [{"op": "abs", "at": 0, "slope": 0}]


def test_a_marked_finding_is_not_new_in_any_store(run, tmp_path):
    run("fuzz", *SHORT, *FAULT, status=1)
    marks = tmp_path / "marks.txt"
    marks.write_bytes(b"\xef\xbb\xbf# ours\r\nffffffff\tduplicate-of 1f4b9ef9\r\n")
    note = ["--note", "'; DROP TABLE runs;\nsee <b>", "--link", "https://example.org/1"]
    run("findings", "mark", DIAMOND, "--accepted", *note, "--marks", marks)
    assert marks.read_text().splitlines() == [
        "# ours",
        f"{DIAMOND} accepted seen=silent/5e-01 https://example.org/1 '; DROP TABLE runs; see <b>",
        "ffffffff\tduplicate-of 1f4b9ef9".expandtabs(1),
    ]
    (finding,) = run("findings", "--marks", marks, "--json")["findings"]
    assert (finding["status"], finding["mark"]["link"]) == ("known", "https://example.org/1")
    elsewhere = run("fuzz", *SHORT, *FAULT, "--marks", marks, "--out", "other", "--json")
    assert statuses(elsewhere) == {DIAMOND: "known"}

    run("findings", "mark", DIAMOND, "--clear", "--marks", marks)
    assert DIAMOND + " accepted" not in marks.read_text()
    assert "has no finding" in run("findings", "mark", "0" * 8, "--accepted", status=2).stderr
    marks.write_text(f"\n{DIAMOND} ignored\n")
    assert "marks.txt: line 2: expected" in run("findings", "--marks", marks, status=2).stderr


def test_merging_gives_the_same_in_any_order_and_again(run, tmp_path):
    for shard in "012":
        run(
            "fuzz",
            *SHORT,
            *FAULT,
            "--shard",
            f"{shard}/4",
            "--night",
            "x",
            "--out",
            shard,
            status=1,
        )
    run("findings", "mark", DIAMOND, "--accepted", "--out", "1")
    (engine,) = run("merge", "0", "1", "2", "--out", "a", "--json")["engines"]
    assert (engine["nights"], engine["last_night"]["cases"]) == (1, 360)
    assert engine["last_night"]["unfinished"] == ["3/4"]
    for sources in (["2"], ["1", "2"], ["0", "b"], ["a"]):
        run("merge", *sources, "--out", "b")

    def content(store):
        files = {p.relative_to(store): p.read_bytes() for p in store.rglob("*.*")}
        del files[store.joinpath("store.sqlite").relative_to(store)]
        return files, [sorted(rows(store, f"SELECT * FROM {table}")) for table in TABLES]

    assert content(tmp_path / "a") == content(tmp_path / "b")
    assert run("findings", "--out", "b", "--json")["findings"][0]["mark"]["as"] == "accepted"
    assert "is no store" in run("merge", "0", "missing", "--out", "c", status=2).stderr
    assert not (tmp_path / "c").exists()


def test_two_campaigns_write_one_store(run, gradfuzz, tmp_path):
    command = [gradfuzz, "fuzz", *SHORT, *FAULT, "--night", "x", "--json"]
    both = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(2)]
    assert {json.loads(child.communicate()[0])["seed"] for child in both} == {1, 2}
    assert statuses(run("findings", "--json")) == {DIAMOND: "new"}
    assert rows(tmp_path / "gradfuzz-out", "SELECT sum(passed + failed) > 230 FROM runs") == [(1,)]


def test_kills_lose_no_finding_and_no_case_is_repeated(run, gradfuzz, tmp_path):
    store, log = tmp_path / "store", tmp_path / "log"
    options = ["fuzz", *SHORT[2:], *FAULT, "--out", store]
    dice = random.Random(1)

    def a_while():
        until(lambda: "fuzzing" in log.read_text())
        time.sleep(dice.uniform(0, 0.3))

    announced = kill_after(
        [gradfuzz, *options, "--time", "1h"], lambda: until(lambda: DIAMOND in log.read_text()), log
    )
    for _ in range(5):
        announced |= kill_after([gradfuzz, *options, "--time", "1h"], a_while, log)
        assert_holds(gradfuzz, store, announced)
    # It is still the night that found it.
    last = run(*options, "--cases", "50", "--json", status=1)
    assert (last["seed"], last["cases"], statuses(last)) == (1, 50, {DIAMOND: "new"})
    assert last["resumed_at"] > 0
    assert last["resumed_at"] + 49 <= rows(store, "SELECT max(next_program) FROM runs")[0][0]
    assert "resumed_at" not in run(*options, "--cases", "50", "--json")


def test_an_interrupted_campaign_does_the_rest_of_its_budget(run, gradfuzz, tmp_path):
    options = ["fuzz", *SHORT[2:], "--cases", "6000", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([gradfuzz, *options], cwd=tmp_path, **pipes) as child:
        until(lambda: b"fuzzing" in child.stderr.readline())
        time.sleep(0.1)
        child.send_signal(signal.SIGTERM)
        first = json.loads(child.communicate()[0])
    assert first["interrupted"]
    assert first["cases"] + run(*options)["cases"] == 6000


def test_a_hung_worker_behind_a_wrapper_is_not_left_behind(gradfuzz, tmp_path):
    hung = tmp_path / "hung"
    wrapper = script(tmp_path / "worker", f"#!/bin/sh\n(touch '{hung}'; sleep 600)\n")
    command = [gradfuzz, "fuzz", "--worker", wrapper, "--out", tmp_path / "store"]
    assert kill_after(command, lambda: until(hung.exists), tmp_path / "log") == set()


@pytest.mark.parametrize("kibibytes", [20, 60])
def test_a_full_disk_is_an_error_and_loses_nothing(run, gradfuzz, tmp_path, kibibytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kibibytes * 1024, resource.RLIM_INFINITY))

    command = [gradfuzz, "fuzz", *SHORT, *FAULT, "--json"]
    for _ in range(40):
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=limit
        )
        if done.returncode == 3:
            break
    assert "store.sqlite" in json.loads(done.stdout)["error"]
    announced = {DIAMOND} if f"new {DIAMOND}" in done.stderr else set()
    assert_holds(gradfuzz, tmp_path / "gradfuzz-out", announced)
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode <= 1


def test_a_failure_that_needs_an_earlier_case_says_so(run, tmp_path, worker_that):
    # Once it has run `erf` and `atan` with a branch, which no probe does, it dies on any `cos`.
    line = (
        """spoilt = globals().get('spoilt') or b'"erf"' in request and b'"if"' in request"""
        """ and b'"atan"' in request and b'"cos"' not in request\n"""
        """        if spoilt and b'"cos"' in request: os._exit(9)"""
    )
    worker = ["--worker", worker_that(line, when="True")]
    options = ["fuzz", *worker, "--ops", "erf,cos,atan", "--jobs", "1", "--max-failures", "1"]
    (finding,) = run(*options, "--json", status=1)["findings"]
    assert (finding["title"], finding["labels"]) == (
        "crash (earlier-cases)",
        ["needs earlier cases"],
    )
    earlier = (tmp_path / finding["case"]).with_name("earlier")
    assert len(list(earlier.iterdir())) == 1
    run("check", *worker, finding["case"])
    run("check", *worker, earlier, finding["case"], status=1)
    assert statuses(run(*options, "--cases", "1", "--json")) == {finding["id"]: "known"}


def test_a_finding_that_comes_and_goes_is_flaky_and_fails_no_night(run, tmp_path, worker_that):
    options = [
        "fuzz",
        "--ops",
        "erf,cos",
        "--statements",
        "1",
        "--cases",
        "6",
        "--jobs",
        "1",
        "--json",
    ]
    wrong = """reply = b'GFZ1' + struct.pack('<II', 18, 0) + b'{"status":"error"}'"""
    (finding,) = run(*options, "--worker", worker_that(wrong), status=1)["findings"]
    sometimes = worker_that(f"n = globals().get('n', 0) + 1\n        if n % 2: {wrong}")
    assert statuses(run(*options, "--worker", sometimes))[finding["id"]] == "flaky"


def test_workers_have_a_limit_on_memory_and_are_recycled(run, tmp_path, worker_that):
    greedy = worker_that("held = b'x' * (300 << 20); time.sleep(60)", when="b'\"sinc\"' in request")
    (result,) = run("check", SINC, "--worker", greedy, "--memory", "100m", "--json", status=1)[
        "results"
    ]
    assert "past its limit of 100 MiB" in result["defect"]["message"]

    counting = worker_that(
        f"print(os.getpid(), file=open({str(tmp_path / 'pids')!r}, 'a'))", "True"
    )
    options = ["--ops", "cos", "--statements", "1", "--cases", "30", "--jobs", "1"]
    run("fuzz", "--worker", counting, *options, "--recycle", "10")
    pids = (tmp_path / "pids").read_text().split()
    assert max(map(pids.count, pids)) == 10 < len(pids)


def test_versions_says_where_a_finding_occurs(run, tmp_path):
    mended = tmp_path / "mended"
    mended.mkdir()
    (mended / "sitecustomize.py").write_text(
        "import torch\ntorch.__version__ = '99.0'\n"
        "torch.sinc = lambda x: 1 - (torch.pi * x) ** 2 / 6\n"
    )
    newer = script(
        tmp_path / "newer", f'#!/bin/sh\nPYTHONPATH="{mended}" exec "{sys.executable}" "$@"\n'
    )
    pythons = ["--python", sys.executable, "--python", newer, "--python", "/no/python"]
    listed = run("versions", SINC, "--engine", "torch", *pythons, "--json", status=1)["versions"]
    assert [one["result"] for one in listed] == ["fails", "passes", "cannot start"]
    assert listed[1]["version"] == "99.0"


def test_check_serves_git_bisect(run):
    run("check", SINC, "--bisect")
    run("check", SINC, "--bisect", "--engine", "libtorch", status=1)
    run("check", SINC, "--bisect", "--engine", "torch", "--python", "/no/python", status=125)
    run("check", "missing.json", "--bisect", status=128)


@pytest.mark.parametrize("release", sorted((ROOT / "tests" / "fixtures").glob("format-*")))
def test_what_a_release_saved_still_opens_whole(run, tmp_path, release):
    store = shutil.copytree(release / "store", tmp_path / "gradfuzz-out")
    assert run("show", release / "case.json").stdout == (release / "case.txt").read_text()
    run("check", release / "case.json")
    saved = json.loads((release / "findings.json").read_text())["findings"]
    for then, now in zip(saved, run("findings", "--all", "--json")["findings"], strict=True):
        assert then.items() <= now.items()
    run("report")
    run("merge", store, "--out", "copy")
    assert statuses(run("fuzz", *SHORT, *FAULT, "--out", "copy", "--json"))[DIAMOND] == "known"


def test_reading_an_older_store_does_not_write_to_it(run, tmp_path):
    store = shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path / "old")
    before = (store / "store.sqlite").read_bytes()
    listed = run("findings", "--out", store, "--json")["findings"]
    run("merge", store, "--out", "copy")
    assert len(run("findings", "--out", "copy", "--json")["findings"]) == len(listed) > 0
    assert (store / "store.sqlite").read_bytes() == before


def test_a_store_that_cannot_be_read_is_left_as_it_is(run, tmp_path):
    file = shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path / "s") / "store.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 99")
    for words in ("has schema version 99", "not a database"):
        before = file.read_bytes()
        assert f"store.sqlite: {words}" in run("fuzz", "--out", "s", status=2).stderr.replace(
            "file is ", ""
        )
        assert file.read_bytes() == before
        file.write_text("notes of my own\n" * 100)
