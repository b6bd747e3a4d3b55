"""One conversation with `gradfuzz judge-function`, which asks until it has a verdict."""

from __future__ import annotations

import json
import math
import socket
import subprocess
import tempfile
from typing import Any, Sequence

import numpy as np

from ..command import find_command
from ..worker.channel import receive, send
from .framework import Data
from .result import Result, read_result
from .subject import Subject


def _send_tensors(channel: socket.socket, tensors: Sequence[Data], **fields: Any) -> None:
    listed = [{"name": t.name, "dtype": t.dtype, "shape": t.elements.shape} for t in tensors]
    blob = b"".join(tensor.elements.astype("<f8", copy=False).tobytes() for tensor in tensors)
    send(channel, {"tensors": listed, **fields}, blob)


def _read_groups(request: Any, blob: bytearray) -> list[list[Data]]:
    rest = np.frombuffer(blob, "<f8")
    groups: list[list[Data]] = []
    for listed in request["groups"]:
        groups.append([])
        for tensor in listed:
            size = math.prod(tensor["shape"])
            groups[-1].append(Data(tensor["dtype"], rest[:size].reshape(tensor["shape"])))
            rest = rest[size:]
    return groups


def _serve(channel: socket.socket, subject: Subject) -> Result:
    while True:
        frame = receive(channel)
        request = json.loads(frame.text)
        if "verdict" in request:
            return read_result(request["verdict"])
        groups = _read_groups(request, frame.blob)
        try:
            tensors = subject.answer(request["request"], groups, request.get("widen"))
        except Exception as error:
            # It may be a step out of the domain or a type that is not supported. The core knows.
            subject.last_error = error
            send(channel, {"raised": f"{type(error).__name__}: {error}"})
        else:
            _send_tensors(channel, tensors)


def judge(subject: Subject, order: int, widen: bool, seed: int) -> Result:
    command = [str(find_command()), "judge-function"]
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryFile() as log:
        core = subprocess.Popen(command, stdin=theirs.fileno(), stdout=log, stderr=log)
        theirs.close()
        ours.settimeout(None)
        try:
            _send_tensors(ours, subject.inputs(), order=order, widen=widen, seed=seed)
            return _serve(ours, subject)
        except (EOFError, ConnectionError):
            status = core.wait()
            log.seek(0)
            said = log.read().decode(errors="replace").strip()
            raise RuntimeError(f"{command[0]} ended with status {status}: {said}") from None
        finally:
            core.kill()
            core.wait()
