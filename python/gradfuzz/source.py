"""The only ways in which a case's names, values and text get into Python source."""

from __future__ import annotations

import math
import re
from typing import Iterable

from .case import Array

WIDTH = 92


def literal(value: object) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(literal, value)) + ("," if len(value) == 1 else "") + ")"
    if isinstance(value, float) and not math.isfinite(value):
        return "math.nan" if math.isnan(value) else "math.inf" if value > 0 else "-math.inf"
    if isinstance(value, complex):
        sign = "-" if math.copysign(1, value.imag) < 0 else "+"
        parts = f"{literal(value.real)}{sign}{literal(abs(value.imag))}j"
        # Python adds the two, which loses the sign of a zero.
        is_plain = all(math.isfinite(x) and repr(x) != "-0.0" for x in (value.real, value.imag))
        return parts if is_plain else f"complex({literal(value.real)}, {literal(value.imag)})"
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    raise ValueError(f"a {type(value).__name__} cannot be written as a literal")


def nested_literal(array: Array) -> str:
    """The elements of an array that has some, as lists in lists."""
    convert = {"bool": bool, "i64": int, "c128": complex, "c64": complex}.get(array.dtype, float)
    rows: list[object] = [convert(element) for element in array.elements()]
    for size in reversed(array.shape):
        rows = [rows[start : start + size] for start in range(0, len(rows), size)]
    return literal(rows[0])


def variable(name: str | None) -> str:
    """A letter and a number is never a keyword or a name that a reproducer needs for itself.

    Any other name gets a prefix, which makes the same true of it.
    """
    if name is None:
        return "None"
    if re.fullmatch(r"[a-z][0-9]+", name):
        return name
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        return "t_" + name
    raise ValueError(f"{name[:80]!r} is not a name")


def variables(names: Iterable[str | None]) -> str:
    return ", ".join(map(variable, names))


def unpacking(names: list[str]) -> str:
    """The left side of an assignment from a sequence."""
    return f"({variable(names[0])},)" if len(names) == 1 else variables(names)


def prose(text: str) -> str:
    """Text that cannot end the docstring or the comment that it is put in."""
    return re.sub(r"[^ -~]|\\", "?", text.replace('"', "'"))


def indented(lines: Iterable[str]) -> list[str]:
    return ["    " + line if line else "" for line in lines]


def wrapped(line: str) -> list[str]:
    """Breaks after commas, inside as few brackets as it can, so that a row stays whole."""
    lines = []
    margin = line[: len(line) - len(line.lstrip())] + "    "
    depth = 0
    while len(line) > WIDTH and "#" not in line:
        breaks = []
        for comma in re.finditer(", ", line):
            head = line[: comma.start()]
            inside = depth + sum(map(head.count, "([{")) - sum(map(head.count, ")]}"))
            if inside > 0:
                breaks.append(
                    (max(len(head), WIDTH - 1), len(head) < WIDTH // 3, inside, -comma.end())
                )
        if not breaks:
            break
        *_, depth, end = min(breaks)
        lines.append(line[:-end].rstrip())
        line = margin + line[-end:]
    return [*lines, line]
