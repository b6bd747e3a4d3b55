"""What was written against release 0.1.0 of the package goes on working."""

from __future__ import annotations

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gradfuzz as package
from client import ROOT
from gradfuzz.checking.result import GradientError
from proxy import script

REGISTRATION = 'ENGINES["mine"] = ENGINES["torch"]._replace(module="mine.engine")\n'


@pytest.fixture
def mine(tmp_path):
    """The options that choose a copy of the package, which has that adapter in it."""
    copy = shutil.copytree(ROOT / "python", tmp_path / "python")
    engines = copy / "gradfuzz" / "engines"
    shutil.copytree(Path(__file__).with_name("released_adapter"), engines / "mine")
    with (engines / "__init__.py").open("a") as file:
        file.write(REGISTRATION)
    line = shlex.join([sys.executable, str(copy / "run_worker.py")])
    return "--engine", "mine", "--worker", script(tmp_path / "worker", f"#!/bin/sh\nexec {line}\n")


def test_the_package_has_the_names_that_the_manual_used():
    names = {"CaseBuilder", "CaseError", "InconclusiveWarning", "Result", "check", "op"}
    assert all(callable(getattr(package, name)) for name in names)
    assert package.GradientError is GradientError


def test_an_adapter_runs_cases_and_writes_reproducers(run, mine, tmp_path):
    b = package.CaseBuilder()
    x = b.input([[0.5, -1.0], [2.0, 0.25]])
    (y,) = b.call_many("split", 1, b.call("gelu", b.call("linear", x, x)), split_size=2, dim=0)
    b.grad(b.call("softmax", b.call("add", x, y), dim=1), x, b.seed([[1, -2], [3, 0.5]]))
    b.save(tmp_path / "right.json")
    assert run("check", "right.json", *mine, "--json")["passed"] == 1

    b.grad(b.call("sin", x), x)
    b.save(tmp_path / "wrong.json")
    finding = run("reduce", "wrong.json", *mine, "--json")
    assert finding["ops"] == ["sin"]
    shown = subprocess.run([sys.executable, tmp_path / finding["repro"]], capture_output=True)
    assert shown.returncode == 1
    assert shown.stdout.startswith(b"Mine ")
    assert b"The right value is" in shown.stdout
