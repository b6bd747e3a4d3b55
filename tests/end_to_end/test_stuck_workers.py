"""Workers that hang, that are only slow, or that print without end."""

from __future__ import annotations

import json

import pytest

from client import SINC
from proxy import HAS_ERF, proxy

HAS_SINC = """b'"sinc"' in request"""
# The first case of this seed has erf, and outlasts the budget.
SHORT = ["fuzz", "--ops", "erf", "--statements", "2", "--jobs", "1", "--time", "0.5", "--seed", "1"]
HAS_BEGUN = "os.path.exists('gradfuzz-out/running')"


def test_a_hang_past_the_budget_is_announced_and_waited_out_once(run, gradfuzz, tmp_path):
    # It leaves a line for each wait, and another if that was not a short one.
    hang = "[(print(t, file=open('waits', 'a')), time.sleep(t)) for t in (2, 600)]"
    worker = proxy(gradfuzz, tmp_path / "worker", hang)
    done = run(*SHORT, "--worker", worker, "--timeout", "4", status=1)
    assert "waiting for a case with erf" in done.stderr
    assert "s of at most 4); " in done.stderr
    (finding,) = run("findings", "--alarms", "--json", status=1)["findings"]
    assert finding["title"] == "hang in erf"
    saved = json.loads((tmp_path / finding["case"]).with_name("finding.json").read_text())
    assert "did not answer within 4 s" in saved["defect"]["message"]
    waits = (tmp_path / "waits").read_text().split()
    assert waits.count("600") == 1
    assert waits.count("2") <= 7


def test_a_case_that_is_slower_than_the_budget_is_no_hang(run, gradfuzz, tmp_path):
    worker = proxy(gradfuzz, tmp_path / "worker", "time.sleep(1.2)")
    summary = run(*SHORT, "--worker", worker, "--audit", "0", "--json")
    assert (summary["passed"], summary["findings"]) == (1, [])
    # Its probe was given up, so the record says nothing of it either way.
    (record,) = (tmp_path / "gradfuzz-out/support").iterdir()
    for group in json.loads(record.read_text())["groups"]:
        assert (group["has"], group.get("lacks")) == ({}, None)


def test_one_stall_past_the_budget_is_no_hang(run, gradfuzz, tmp_path):
    once = f"{HAS_ERF} and {HAS_BEGUN} and not os.path.exists('stalled')"
    worker = proxy(gradfuzz, tmp_path / "worker", "open('stalled', 'w'); time.sleep(600)", once)
    done = run(*SHORT, "--worker", worker, "--timeout", "4", status=3)
    assert "1 timed out once, and not again" in done.stdout


def test_what_a_worker_prints_is_not_held(run, gradfuzz, tmp_path):
    # It notes the bytes behind its standard output, and the most memory that gradfuzz has held.
    flood = (
        "[sys.stdout.write('x' * 2**20) for _ in range(300)]; print('last words', flush=True); "
        "print(os.fstat(1).st_size, open(f'/proc/{os.getppid()}/status').read(), "
        "file=open('held', 'w')); os._exit(1)"
    )
    worker = proxy(gradfuzz, tmp_path / "worker", flood, HAS_SINC)
    (result,) = run("check", SINC, "--worker", worker, "--json", status=1)["results"]
    assert result["defect"]["message"].endswith("xxxlast words")
    words = (tmp_path / "held").read_text().split()
    assert int(words[0]) + 1024 * int(words[words.index("VmHWM:") + 1]) < 100 << 20


@pytest.mark.parametrize(("typed", "mebibytes"), [("64MB", 64), ("0.125 GiB", 128)])
def test_a_limit_on_memory_in_any_spelling(run, gradfuzz, tmp_path, typed, mebibytes):
    greedy = "held = b'x' * (200 << 20); time.sleep(60)"
    worker = proxy(gradfuzz, tmp_path / "worker", greedy, HAS_SINC)
    done = run("check", SINC, "--worker", worker, "--memory", typed, status=1)
    assert f"past its limit of {mebibytes} MiB" in done.stdout


@pytest.mark.parametrize(
    "harm", ["os._exit(1)", "reply = reply.replace(b'file_name', b'file_nXme')"]
)
def test_a_worker_that_a_case_has_spoiled_does_not_end_the_campaign(run, gradfuzz, tmp_path, harm):
    once = """b'"type":"reproducer"' in request and not os.path.exists('spoiled')"""
    after = f"if {once}: open('spoiled', 'w'); {harm}"
    worker = proxy(
        gradfuzz, tmp_path / "worker", "os._exit(1)", f"{HAS_ERF} and {HAS_BEGUN}", after=after
    )
    options = ["--ops", "erf", "--statements", "1", "--cases", "3", "--jobs", "1", "--json"]
    summary = run("fuzz", *options, "--worker", worker, status=1)
    assert (tmp_path / "spoiled").exists()
    assert summary["cases"] == 3
    assert "erf" in (tmp_path / summary["findings"][0]["repro"]).read_text()
