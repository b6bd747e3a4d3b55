"""The tests' own view of the GPUs, on a machine that pretends to have one."""

from __future__ import annotations

import sys

from client import ROOT
from fakes import Fakes

TESTS = """
import subprocess

import pytest

from gpus import gpus_hidden, gpus_shown


def seen():
    script = 'nvidia-smi -L; echo "${CUDA_VISIBLE_DEVICES-all}"'
    return subprocess.check_output(script, shell=True, text=True).splitlines()


@pytest.fixture(scope="session")
def seen_by_a_shared_fixture():
    return seen()


def test_shown(seen_by_a_shared_fixture, gpus_shown):
    assert seen() == ["GPU 0", "all"]


def test_hidden(seen_by_a_shared_fixture):
    assert seen() == seen_by_a_shared_fixture == ["No devices were found", ""]
"""


def test_only_a_test_that_asks_for_the_gpus_sees_them(tmp_path):
    fakes = Fakes(tmp_path / "fakes")
    fakes.add("nvidia-smi", "echo GPU 0")
    (tmp_path / "test_view.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", tmp_path / "test_view.py"]
    assert "2 passed" in fakes.run(*command, PYTHONPATH=str(ROOT / "tests/support")).stdout
