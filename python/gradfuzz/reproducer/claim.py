"""What a reproducer must show about a case."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..case import Array, Case, read_array, read_case


class Move(NamedTuple):
    """A direction in which to move some inputs, and a first step that crosses no kink."""

    step: float
    inputs: list[tuple[str, Array]]


class Difference(NamedTuple):
    """The derivative, along one move or two, of a weighted sum of outputs."""

    weights: list[tuple[int, Array]]
    moves: list[Move]


class Derivation(NamedTuple):
    """The right value is the sum of the terms."""

    program: Case
    rewritten: bool
    terms: list[Difference]


class Claim(NamedTuple):
    check: str
    summary: str
    subject: str | None
    element: int
    expected: float
    tolerance: float
    shape: list[int]
    dtype: str
    seconds: float
    runs: int
    may_refuse: bool
    derivation: Derivation | None


def _read_derivation(json: Any, blob: memoryview) -> Derivation:
    def tagged(arrays: Any, tag: str) -> list[tuple[Any, Array]]:
        return [(array[tag], read_array(array, blob)) for array in arrays]

    terms = [
        Difference(
            tagged(term["weights"], "output"),
            [Move(float(move["step"]), tagged(move["inputs"], "name")) for move in term["moves"]],
        )
        for term in json["terms"]
    ]
    return Derivation(read_case(json["program"], blob), json["rewritten"], terms)


def read_claim(json: Any, blob: memoryview) -> Claim:
    # float() also reads the strings that stand for infinities, NaN and -0.
    return Claim(
        json["check"],
        json["summary"],
        json.get("subject"),
        int(json["element"]),
        float(json["expected"]),
        float(json["tolerance"]),
        json["shape"],
        json["dtype"],
        float(json["seconds"]),
        int(json["runs"]),
        bool(json.get("may_refuse")),
        _read_derivation(json["derivation"], blob) if "derivation" in json else None,
    )
