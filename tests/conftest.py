from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Iterator

import pytest

from client import HELLO, ROOT, Client
from gpus import gpus_hidden, gpus_shown, show_gpus  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--every-engine", action="store_true", help="as `./run test engines` does")


@pytest.fixture
def run(gradfuzz, tmp_path):
    def command(*arguments, status=0):
        done = subprocess.run([gradfuzz, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done

    return command


@pytest.fixture(scope="session")
def worker() -> Iterator[Client]:
    """It is on the CPU, but sees the GPUs, so that a test can send it to one."""
    with pytest.MonkeyPatch.context() as patch:
        show_gpus(patch)
        client = Client()
    with client:
        assert "failure" not in client.ask(HELLO)
        yield client


@pytest.fixture(scope="session")
def gradfuzz() -> Path:
    command = Path(os.environ.get("GRADFUZZ", ROOT / "build" / "bin" / "gradfuzz"))
    if not command.exists():
        pytest.fail(f"{command} is not built; run `./run test`, or set GRADFUZZ to its path")
    return command


@pytest.fixture(scope="session")
def generated(gradfuzz: Path, tmp_path_factory: pytest.TempPathFactory) -> list[Any]:
    folder = tmp_path_factory.mktemp("generated")
    subprocess.run([gradfuzz, "gen", "--cases", "200", "--seed", "1", "--out", folder], check=True)
    cases = [json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))]
    assert len(cases) == 200
    return cases
