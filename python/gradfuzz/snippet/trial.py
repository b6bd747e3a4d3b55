"""Runs a snippet in a process of its own, since it may crash or hang."""

from __future__ import annotations

import os
import runpy
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import NamedTuple

from ..adapter import Adapter
from .idiom import Idiom

# What a new interpreter may take to import the framework and open the device.
_START_SECONDS = 30
_KEPT_BYTES = 1 << 16
_WRITE = os.O_WRONLY | os.O_CREAT


class Trial(NamedTuple):
    status: int | None
    """Negative for a signal, and None if it was stopped at the time limit."""
    printed: str
    errors: str


def _fork(script: Path, streams: dict[int, Path]) -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    process = os.fork()
    if process:
        return process
    status = 1
    try:
        for descriptor, file in streams.items():
            os.dup2(os.open(file, _WRITE, 0o600), descriptor)
        runpy.run_path(str(script), run_name="__main__")
        status = 0
    except Exception:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status)


def _spawn(script: Path, streams: dict[int, Path], adapter: Adapter) -> int:
    # Whoever pastes the snippet has not set the worker's switches.
    environment = {k: v for k, v in os.environ.items() if k not in adapter.gpu_environment}
    if adapter.device == "cpu":
        # A framework takes a GPU by default, and this run was not given one.
        environment["CUDA_VISIBLE_DEVICES"] = ""
    actions = [(os.POSIX_SPAWN_OPEN, fd, str(file), _WRITE, 0o600) for fd, file in streams.items()]
    command = [sys.executable, str(script)]
    return os.posix_spawn(sys.executable, command, environment, file_actions=actions)


def _status_of(process: int, seconds: float) -> int | None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        ended, status = os.waitpid(process, os.WNOHANG)
        if ended:
            return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        time.sleep(0.005)
    os.kill(process, signal.SIGKILL)
    os.waitpid(process, 0)
    return None


def _end_of(file: Path) -> str:
    with open(file, "ab+") as stream:
        stream.seek(max(stream.tell() - _KEPT_BYTES, 0))
        return stream.read().decode(errors="replace")


def try_out(source: str, idiom: Idiom, seconds: float) -> Trial:
    """Where it can, in a copy of this process, which saves the seconds of importing a framework.

    A snippet runs the preloads itself, which a copy has done already.
    """
    adapter = idiom.adapter
    forks = adapter.device == "cpu" and not adapter.preloads and idiom.may_fork()
    with tempfile.TemporaryDirectory(prefix="gradfuzz-") as folder:
        script = Path(folder, "snippet.py")
        script.write_text(source, encoding="utf-8")
        streams = {1: Path(folder, "printed"), 2: Path(folder, "errors")}
        if forks:
            status = _status_of(_fork(script, streams), seconds)
        else:
            status = _status_of(_spawn(script, streams, adapter), seconds + _START_SECONDS)
        return Trial(status, *map(_end_of, streams.values()))
