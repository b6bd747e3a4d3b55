"""Keeps what was compiled for the last few programs, whose value sets come in a row."""

from __future__ import annotations

from typing import Any, Callable, Hashable


class Recent:
    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], Any]) -> Any:
        value = self._kept.pop(key, None) or make()
        self._kept[key] = value
        if len(self._kept) > self._size:
            del self._kept[next(iter(self._kept))]
        return value

    def clear(self) -> None:
        self._kept.clear()
