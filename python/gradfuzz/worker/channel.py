"""Frames on a stream socket, as docs/reference/worker-protocol.md lays them out."""

from __future__ import annotations

import json
import socket
import struct
from typing import Any, Callable, NamedTuple, Tuple, Union

MAGIC = b"GFZ1"
HEADER = struct.Struct("<4sII")
MOST_TEXT_BYTES = 1 << 26
MOST_DOUBLES = 1 << 28
_MOST_JOINED_BYTES = 1 << 20

Answer = Tuple[Any, Union[bytes, bytearray]]


class BrokenFrameError(Exception):
    """The bytes are no frame, so the start of the next one cannot be found either."""


class Frame(NamedTuple):
    text: bytearray
    blob: bytearray


def _receive_exactly(channel: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = channel.recv_into(rest)
        if count == 0:
            raise EOFError("the channel was closed")
        rest = rest[count:]
    return data


def receive(channel: socket.socket) -> Frame:
    magic, text_bytes, doubles = HEADER.unpack(_receive_exactly(channel, HEADER.size))
    if magic != MAGIC:
        raise BrokenFrameError("a frame does not start with GFZ1")
    if text_bytes > MOST_TEXT_BYTES or doubles > MOST_DOUBLES:
        raise BrokenFrameError("a frame is past the size limit")
    return Frame(_receive_exactly(channel, text_bytes), _receive_exactly(channel, 8 * doubles))


_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
).encode


def send(channel: socket.socket, message: Any, blob: bytes | bytearray = b"") -> None:
    # An exception's text may hold a lone surrogate, which no UTF-8 reader accepts.
    text = _encode(message).encode(errors="replace")
    head = HEADER.pack(MAGIC, len(text), len(blob) // 8) + text
    # With one write the other side wakes once.
    for part in (head + blob,) if len(blob) <= _MOST_JOINED_BYTES else (head, blob):
        channel.sendall(part)


def serve(channel: socket.socket, answer: Callable[[Frame], Answer]) -> None:
    """Until the channel closes."""
    try:
        while True:
            send(channel, *answer(receive(channel)))
    except (EOFError, ConnectionError):
        return
