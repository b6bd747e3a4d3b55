"""The harness's side of the worker protocol, from docs/reference/worker-protocol.md alone."""

from __future__ import annotations

import json
import math
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PRELOADS = Path(__file__).with_name("preloads")
SINC = ROOT / "corpus" / "bugs" / "torch" / "torch-sinc-second-derivative-at-zero"
WORKER = [sys.executable, str(ROOT / "python" / "run_worker.py")]
HELLO = {"type": "hello", "protocol": 1, "engine": "torch", "device": "cpu", "options": {}}


def _packed(value: Any, blob: list[float]) -> Any:
    if isinstance(value, list):
        return [_packed(item, blob) for item in value]
    if not isinstance(value, dict):
        return value
    packed = {key: _packed(item, blob) for key, item in value.items() if key != "data"}
    if "data" in value:
        packed["offset"] = len(blob)
        blob.extend(map(float, value["data"]))
    return packed


def _unpacked(value: dict[str, Any], blob: tuple[float, ...]) -> dict[str, Any]:
    if "offset" in value:
        start = value.pop("offset")
        value["data"] = list(blob[start : start + math.prod(value["shape"])])
    return value


class Client:
    """In its messages an array has `data`, as in a case file."""

    def __init__(self, python: str = sys.executable, **environment: str) -> None:
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(180)
        with theirs:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", python, *WORKER[1:]],
                stdin=theirs,
                env={**os.environ, **environment},
            )

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()
        self.process.kill()
        self.process.wait()

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            chunk = self.socket.recv(size - len(data))
            assert chunk, "the worker closed its channel"
            data += chunk
        return data

    def ask(self, request: dict[str, Any]) -> Any:
        sent: list[float] = []
        text = json.dumps(_packed(request, sent), allow_nan=False).encode()
        header = struct.pack("<4sII", b"GFZ1", len(text), len(sent))
        self.socket.sendall(header + text + struct.pack(f"<{len(sent)}d", *sent))
        magic, text_bytes, doubles = struct.unpack("<4sII", self._read(12))
        assert magic == b"GFZ1"
        text = self._read(text_bytes)
        blob = struct.unpack(f"<{doubles}d", self._read(8 * doubles))
        return json.loads(text, object_hook=lambda value: _unpacked(value, blob))

    def run(self, case: dict[str, Any]) -> Any:
        return self.ask({"type": "run", "case": case})

    def reproducer(self, case: dict[str, Any], claim: dict[str, Any]) -> Any:
        return self.ask({"type": "reproducer", "case": case, "claim": claim})

    def snippet(self, case: dict[str, Any], claim: dict[str, Any], **defect: Any) -> Any:
        """The subject is taken to have the claim's shape."""
        shapes = {given["name"]: given["shape"] for given in case["inputs"] + case["seeds"]}
        shapes.update({claim["subject"]: claim["shape"]} if "subject" in claim else {})
        defect = {"kind": "wrong-derivative", "message": "", "engine": None, **defect}
        request = {"case": case, "claim": claim, "defect": defect, "shapes": shapes}
        return self.ask({"type": "snippet", **request})
