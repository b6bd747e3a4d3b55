"""What a check comes to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Place(NamedTuple):
    tensor: str
    element: tuple[int, ...]


class Mismatch(NamedTuple):
    order: int
    """0 for a wrong value."""
    output: Place | None
    """None if the error shows only in a weighted sum of the outputs."""
    inputs: tuple[Place, ...]
    actual: float
    expected: float


@dataclass(frozen=True)
class Result:
    """True if the check passed."""

    outcome: Literal["pass", "fail", "inconclusive"]
    message: str
    mismatch: Mismatch | None
    compared: int
    """Elements of the inputs, counted once for each order. The second counts cotangents too."""
    unresolved: int
    kinks: int
    """Elements at which the function has no derivative: a lower bound, if there are many."""
    resolution: float
    """An error of this share of an input's whole gradient would have shown."""
    dtype: str
    """The type in which the differences were taken, or the reference ran, such as "f64"."""
    order: int = 0
    """The highest order up to which all passed."""
    situation: str | None = None
    """The name for `allow` of the situation that a failure needs, if it needs one."""
    arguments: dict[str, Any] | None = None
    """From `fuzz`, the simplest arguments of `make_inputs` that were found to fail."""
    trials: int = 1
    refused: int = 0
    """How many of the trials the function declined."""

    def __bool__(self) -> bool:
        return self.outcome == "pass"


class GradientError(AssertionError):
    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.message


class InconclusiveWarning(UserWarning):
    """A check found nothing wrong, and could not compare all that it was asked to."""


def _read_place(json: Any) -> Place:
    return Place(json["tensor"], tuple(json["element"]))


def read_result(json: Any) -> Result:
    found = json["mismatch"]
    mismatch = found and Mismatch(
        found["order"],
        found["output"] and _read_place(found["output"]),
        tuple(map(_read_place, found["inputs"])),
        float(found["actual"]),
        float(found["expected"]),
    )
    return Result(**{**json, "mismatch": mismatch})
