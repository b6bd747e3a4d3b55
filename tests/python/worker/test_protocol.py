"""Starting, greeting and ending a worker, and requests that it cannot serve."""

from __future__ import annotations

import json
import re
import resource
import struct
import subprocess
from pathlib import Path
from typing import Any

import pytest

from cases import GRAD, cube
from client import HELLO, WORKER, Client
from gradfuzz.worker.channel import Frame
from gradfuzz.worker.server import Worker


def test_hello_describes_the_engine(worker: Client) -> None:
    info = worker.ask(HELLO)
    assert (info["protocol"], info["device"]) == (1, "cpu")
    assert re.fullmatch(r"\d+\.\d+\.\d+[^+]*", info["version"])
    assert set(info["in_place_ops"]) < set(info["ops"])
    assert "reverse-over-forward" in info["modes"]
    assert (info["settings"]["threads"], info["settings"]["tf32"]) == ("1", "false")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"protocol": 2}, "speaks protocol 1"),
        ({"engine": "abacus"}, "has no 'abacus'; it has torch"),
        ({"device": "cuda 0"}, "'cuda 0' is not a device"),
        ({"device": "cuda:99"}, "there is no device cuda:99.*--device cpu"),
        ({"options": {"fault": "x"}}, "no option 'fault'"),
        ({"type": "dance"}, "unknown request 'dance'"),
        ({"type": "run", "case": {}}, "inputs"),
    ],
)
def test_a_failure_says_why_and_the_worker_goes_on(
    worker: Client, change: dict[str, Any], message: str
) -> None:
    assert re.search(message, worker.ask({**HELLO, **change})["failure"])
    assert worker.run(cube(GRAD))["status"] == "ok"


def test_an_array_outside_the_blob_is_a_failure(worker: Client) -> None:
    case = cube()
    case["inputs"][0]["shape"] = [100]
    assert "outside" in worker.run(case)["failure"]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ("ModuleNotFoundError('gone', name='torch')", "is not installed.*pip install torch"),
        ("OSError('no libgomp')", "no libgomp.*pip install --force-reinstall torch"),
    ],
)
def test_a_framework_that_does_not_import(tmp_path: Path, error: str, message: str) -> None:
    (tmp_path / "torch.py").write_text(f"raise {error}")
    with Client(PYTHONPATH=str(tmp_path)) as client:
        assert re.search(message, client.ask(HELLO)["failure"])


def test_pytorch_needs_no_numpy(tmp_path: Path) -> None:
    (tmp_path / "numpy.py").write_text("raise ModuleNotFoundError('gone', name='numpy')")
    with Client(PYTHONPATH=str(tmp_path)) as client:
        assert "failure" not in client.ask(HELLO)
        assert client.run(cube(GRAD))["queries"][0]["results"][0]["data"] == [12]


def test_hello_comes_first_and_closing_the_channel_ends_the_worker() -> None:
    with Client() as client:
        assert "must be a hello" in client.run(cube())["failure"]
        client.socket.close()
        assert client.process.wait(60) == 0


@pytest.mark.parametrize("header", [(b"HTTP", 0, 0), (b"GFZ1", 1 << 27, 0), (b"GFZ1", 0, 1 << 29)])
def test_a_broken_frame_ends_the_worker(header: tuple[bytes, int, int]) -> None:
    with Client() as client:
        client.socket.sendall(struct.pack("<4sII", *header))
        assert client.process.wait(60) == 3


def test_started_by_hand_it_says_what_it_is() -> None:
    done = subprocess.run(WORKER, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "gradfuzz starts by itself" in done.stderr


def test_a_worker_that_has_grown_asks_to_be_replaced() -> None:
    worker = Worker(most_growth=1 << 20)
    request = {"type": "run", "case": {"inputs": [], "statements": [], "outputs": []}}
    request["case"].update(seeds=[], queries=[])

    def ask(message):
        return worker.answer(Frame(json.dumps(message).encode(), bytearray()))[0]

    ask(HELLO)
    assert "spoiled" not in ask(request)
    ballast = b"x" * (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    assert ask(request)["spoiled"], len(ballast)


def test_a_restart_replaces_the_copy_that_ran_the_cases() -> None:
    with Client() as client:
        process = client.process.pid
        children = Path(f"/proc/{process}/task/{process}/children")
        assert client.ask({**HELLO, "engine": "torch-aot"})["restarts"]
        client.run(cube(GRAD))
        (before,) = children.read_text().split()
        assert client.ask({"type": "restart"}) == {}
        assert client.run(cube(GRAD))["queries"][0]["results"][0]["data"] == [12]
        (after,) = children.read_text().split()
        assert after != before
