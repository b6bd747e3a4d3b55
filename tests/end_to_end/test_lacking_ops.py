"""A command that has tested none of the ops that it was given does not pass."""

from __future__ import annotations

import pytest

from proxy import HAS_ERF, proxy

COMMANDS = [["fuzz", "--cases", "5", "--jobs", "1"], ["gen", "--cases", "5"], ["conform"]]
DECLINE = """reply = b'GFZ1' + struct.pack('<II', 24, 0) + b'{"status":"unsupported"}'"""


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_each_lacking_op_is_named_and_one_must_be_left(run, command):
    for ops, status in [("grid_sample,ctc_loss,sin", 0), ("grid_sample,ctc_loss", 3)]:
        done = run(*command, "--engine", "native", "--ops", ops, status=status)
        assert "grid_sample" in done.stdout + done.stderr
        assert "ctc_loss" in done.stdout + done.stderr


@pytest.mark.parametrize("command", COMMANDS[:2], ids=lambda command: command[0])
def test_an_op_that_is_lacking_in_the_chosen_type(run, gradfuzz, tmp_path, command):
    worker = proxy(gradfuzz, tmp_path / "worker", DECLINE, f"""{HAS_ERF} and b'"f16"' in request""")
    options = [*command, "--worker", worker, "--ops", "erf", "--dtype"]
    assert "lacks erf in f16, so no op is left" in run(*options, "f16", status=3).stderr
    assert "lacks erf in f16\n" in run(*options, "f16,f32").stderr


def test_conform_fails_if_the_op_is_declared_and_declined(run, gradfuzz, tmp_path):
    worker = proxy(gradfuzz, tmp_path / "worker", DECLINE)
    done = run("conform", "--worker", worker, "--ops", "erf", status=3)
    assert "none of the ops in --ops was compared" in done.stderr


def test_cases_without_the_op_do_not_make_a_pass(run, gradfuzz, tmp_path):
    # The probes of erf in f64 are accepted, and in f32 it is lacking, so those cases have no op.
    generated = """(b'"f32"' in request or os.listdir('gradfuzz-out') != ['store.sqlite'])"""
    worker = proxy(gradfuzz, tmp_path / "worker", DECLINE, f"{HAS_ERF} and {generated}")
    options = ["--worker", worker, "--ops", "erf", "--dtype", "f64,f32", "--statements", "1"]
    done = run("fuzz", *options, "--cases", "12", "--jobs", "1", status=3)
    assert "none of the ops in --ops was compared" in done.stderr


def test_an_op_with_no_derivative_counts_as_compared(run):
    assert run(*COMMANDS[0], "--ops", "gt", "--json")["passed"] == 5


def test_an_op_that_was_lost_is_still_a_finding(run, gradfuzz, tmp_path):
    options = [*COMMANDS[0], "--worker", tmp_path / "worker", "--ops", "erf", "--json"]
    proxy(gradfuzz, tmp_path / "worker")
    version = run(*options)["engine"]["version"]
    newer = f"reply = reply.replace(b'{version}', b'9{version[1:]}')"
    proxy(gradfuzz, tmp_path / "worker", DECLINE, after=newer)
    assert {one["kind"] for one in run(*options, status=1)["findings"]} == {"lost-support"}
