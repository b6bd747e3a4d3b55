"""What `cmake --install` leaves, used from outside the checkout."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from client import ROOT

BUILD = ROOT / "build"


def cached(name):
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)
    return found[1] if found else ""


def call(*command, cwd, status=0, **variables):
    environment = {name: value for name, value in os.environ.items() if "GRADFUZZ" not in name}
    done = subprocess.run(
        command, cwd=cwd, env={**environment, **variables}, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    call(cached("CMAKE_COMMAND"), "--install", BUILD, "--prefix", folder / "first", cwd=folder)
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def examples(prefix):
    source = shutil.copytree(ROOT / "examples" / "cpp", prefix.parent / "examples")
    tools = [
        f"-D{name}={cached(name)}"
        for name in ("CMAKE_MAKE_PROGRAM", "CMAKE_CXX_COMPILER", "LibTorch_ROOT")
    ]
    paths = f"-DCMAKE_PREFIX_PATH={prefix};{cached('CMAKE_PREFIX_PATH')}"
    cmake = cached("CMAKE_COMMAND")
    call(cmake, "-B", "build", "-G", cached("CMAKE_GENERATOR"), paths, *tools, cwd=source)
    call(cmake, "--build", "build", cwd=source)
    return source / "build"


@pytest.mark.parametrize("engine", [["native"], ["torch", "--python", sys.executable]])
def test_the_command_finds_its_workers_and_corpus(prefix, tmp_path, engine):
    options = ["--seed", "1", "--cases", "40", "--ops", "sin,mul", "--jobs", "1", "--json"]
    output = call(prefix / "bin/gradfuzz", "fuzz", "--engine", *engine, *options, cwd=tmp_path)
    assert json.loads(output)["passed"] > 30


def test_a_project_adds_an_op_and_an_engine(examples, tmp_path):
    options = ["--engine", "chain", "--seed", "1", "--cases", "100", "--jobs", "1", "--json"]
    summary = json.loads(call(examples / "own_engine", "fuzz", *options, cwd=tmp_path, status=1))
    found = {(finding["kind"], *finding["ops"]) for finding in summary["findings"]}
    assert found == {("wrong-derivative", "bent_identity")}
    call(examples / "own_engine", "fuzz", *options, "--ops", "sin", cwd=tmp_path)


def test_a_project_checks_gradients_under_googletest(examples, tmp_path, gpus_shown):
    assert re.search(r"PASSED +\] [1-9]", call(examples / "gradients_test", cwd=tmp_path))
