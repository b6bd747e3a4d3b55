"""Answers requests in a forked copy of this process, and forks again once that has ended."""

from __future__ import annotations

import ctypes
import json
import os
import signal
import socket
from typing import Callable

from .channel import Answer, Frame, receive, send, serve

_SET_PARENT_DEATH_SIGNAL = 1


class ForkServer:
    def __init__(self, answer: Callable[[Frame], Answer], prepare: Callable[[], None]) -> None:
        """`prepare` loads what every copy would, and is called before the first one is made."""
        self._answer = answer
        self._prepare: Callable[[], None] | None = prepare
        self._child: tuple[int, socket.socket] | None = None

    def _fork(self) -> tuple[int, socket.socket]:
        if self._prepare:
            self._prepare()
            self._prepare = None
        ours, theirs = socket.socketpair()
        process = os.fork()
        if process == 0:
            try:
                ours.close()
                # A fork loses this, and a child that hangs would then outlive the worker.
                ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
                serve(theirs, self._answer)
            finally:
                os._exit(0)
        theirs.close()
        return process, ours

    def _end_child(self) -> None:
        if self._child:
            process, connection = self._child
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)
            connection.close()
            self._child = None

    def answer(self, frame: Frame) -> Answer:
        request = json.loads(frame.text)
        # A snippet is tried in a copy of this process, which no case has left its traces in.
        if request.get("type") == "snippet":
            return self._answer(frame)
        if request.get("type") == "restart":
            self._end_child()
            return {}, b""
        process, connection = self._child = self._child or self._fork()
        try:
            send(connection, request, frame.blob)
            reply = receive(connection)
            return json.loads(reply.text), reply.blob
        except (EOFError, ConnectionError):
            self._child = None
            connection.close()
            return {"status": "crash", "message": f"the worker {_ending_of(process)}"}, b""


def _ending_of(process: int) -> str:
    status = os.waitpid(process, 0)[1]
    if not os.WIFSIGNALED(status):
        return f"exited with status {os.WEXITSTATUS(status)}"
    number = os.WTERMSIG(status)
    return f"was killed by signal {number} ({signal.strsignal(number)})"
