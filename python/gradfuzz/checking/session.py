"""One conversation with `gradfuzz judge-function`, which sends steps until it has a verdict."""

from __future__ import annotations

import json
import math
import socket
import subprocess
import tempfile
import time
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..command import find_command
from ..worker.channel import receive, send
from .arithmetic import Vector
from .passes import Answer, passes_of
from .result import Result, read_result
from .snippets import snippet
from .subject import Call, Subject, keeping_random_state

# Shorter vectors are quicker to send to the core than to work on at its bidding.
MOST_SENT = 1 << 14


class Options(NamedTuple):
    order: int = 2
    widen: bool = True
    seed: int = 0
    allow: Sequence[str] = ()
    rtol: float = 0.0


class OutOfTimeError(Exception):
    pass


class Session:
    def __init__(self, subject: Subject, deadline: float = math.inf) -> None:
        self.last_error: Exception | None = None
        self._subject = subject
        self._deadline = deadline
        self._passes = passes_of(subject)
        self._arithmetic = subject.framework.arithmetic
        self._registers: dict[int, Vector] = {}
        self._blob = np.zeros(0)

    def judge(self, options: Options) -> Result:
        subject = self._subject
        inputs = subject.inputs()
        size = sum(math.prod(part["shape"]) for part in inputs)
        task = {
            **options._asdict(),
            "inputs": inputs,
            "has_reference": subject.reference is not None,
            "is_local": self._arithmetic.is_on_host and size < MOST_SENT,
        }
        command = [str(find_command()), "judge-function"]
        ours, theirs = socket.socketpair()
        with ours, theirs, tempfile.TemporaryFile() as log:
            core = subprocess.Popen(command, stdin=theirs.fileno(), stdout=log, stderr=log)
            theirs.close()
            ours.settimeout(None)
            try:
                send(ours, task)
                scope = subject.framework.scope(subject.has_float64())
                with keeping_random_state([subject.framework]), scope:
                    return self._serve(ours)
            except (EOFError, ConnectionError):
                status = core.wait()
                log.seek(0)
                said = log.read().decode(errors="replace").strip()
                raise RuntimeError(f"{command[0]} ended with status {status}: {said}") from None
            finally:
                self._registers.clear()
                core.kill()
                core.wait()

    def _serve(self, channel: socket.socket) -> Result:
        while True:
            frame = receive(channel)
            request = json.loads(frame.text)
            if "verdict" in request:
                verdict = request["verdict"]
                if verdict["outcome"] == "pass" and self._passes.strangers:
                    verdict["message"] += (
                        f"; not checked: {self._passes.strangers} tensors that require a gradient "
                        "and are no inputs"
                    )
                return read_result(verdict)
            if "misuse" in request:
                raise ValueError(request["misuse"])
            if time.monotonic() > self._deadline:
                raise OutOfTimeError
            self._blob = np.frombuffer(frame.blob, "<f8")
            *steps, last = request["steps"]
            with self._arithmetic.scope():
                for step in steps:
                    self._compute(step)
            value, elements = self._reply(last)
            send(channel, value, np.asarray(elements, "<f8").tobytes())

    def _operand(self, operand: Any) -> Any:
        if isinstance(operand, dict):
            return self._arithmetic.upload(self._blob[operand["offset"] :][: operand["size"]])
        return float(operand[0]) if isinstance(operand, list) else self._registers[operand]

    def _compute(self, step: Any) -> None:
        if isinstance(step, int):
            self._registers.pop(step, None)
            return
        operation = getattr(self._arithmetic, step["step"])
        self._registers[step["to"]] = operation(step["size"], *map(self._operand, step["of"]))

    def _reply(self, step: Any) -> tuple[Any, Any]:
        subject = self._subject
        operands = list(map(self._operand, step.get("of", ())))
        if step["step"] == "snippet":
            return snippet(subject.framework.name, step["situation"]), ()
        if step["step"] == "point":
            return self._deliver(Answer(subject.joined(subject.likes(), subject.likes())), step)
        if step["step"] != "call":
            with self._arithmetic.scope():
                return None, getattr(self._arithmetic, step["step"])(*operands)
        try:
            answer = self._passes.answer(Call(*(step[name] for name in Call._fields)), operands)
        except Exception as error:
            # It may be a step out of the domain or a type that is not supported. The core knows.
            self.last_error = error
            how = "refused" if isinstance(error, RuntimeError) else "raised"
            return {how: f"{type(error).__name__}: {error}"}, ()
        return ({}, ()) if answer is None else self._deliver(answer, step)

    def _deliver(self, answer: Answer, step: Any) -> tuple[Any, Any]:
        reply = answer._asdict()
        vector = reply.pop("vector")
        reply["size"] = len(vector)
        if step["to"] is None:
            return reply, self._arithmetic.download(vector)
        self._registers[step["to"]] = vector
        return reply, ()
