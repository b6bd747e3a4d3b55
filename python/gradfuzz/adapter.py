"""What a framework provides in order to be an engine."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Callable, Iterable, List, Sequence

from .case import Array, Case, Given
from .op_table import OpTable
from .recent import Recent
from .reply import Failure, Reply

if TYPE_CHECKING:
    from .reproducer.dialect import Dialect

Tensor = Any
Tensors = List[Tensor]
Function = Callable[..., Tensors]

REVERSE_MODES = ("reverse", "reverse-over-reverse")
ALL_MODES = (
    *REVERSE_MODES,
    *("forward", "forward-over-reverse", "reverse-over-forward", "forward-over-forward"),
)
ALL_VIEWS = (
    *("unsqueeze", "squeeze", "select", "select_at", "slice", "transpose", "permute"),
    *("expand", "diagonal", "unflatten", "unfold", "narrow", "movedim"),
)

_LONGEST_MESSAGE = 2000


class UnavailableError(Exception):
    """The engine cannot start. The message says why, and what mends it."""


class Adapter(ABC):
    """docs/connect.md describes the fields, and the functions that `calls` may have."""

    version: str
    device: str
    table: OpTable
    calls: Any
    modes: Sequence[str]
    dtypes: Sequence[str]
    settings: dict[str, str]
    """Switches that change results, as they were set."""
    views: Sequence[str] = ()
    abilities: Sequence[str] = ()
    scalar_axes = False
    compiles = False
    may_fork = False
    """Cases run in a forked copy of the worker, so that a crash does not cost a new start."""
    is_lazy = False
    """It computes a tensor only once that is read."""

    # Frameworks raise one type for nearly everything, so only the text tells these apart.
    refused: str | None = None
    unsupported: str | None = None
    spoiled: str | None = None

    def __init__(self) -> None:
        self.recent = Recent(8)

    @abstractmethod
    def run(self, case: Case) -> Reply:
        """An exception of the framework's is part of the reply, and is not raised."""

    def probe(self, case: Case) -> Reply:
        """Only the statuses count, so an engine that compiles can stop short of that."""
        return self.run(case)

    @abstractmethod
    def dialect(self) -> Dialect:
        """How a reproducer spells what this class does."""

    @abstractmethod
    def make(self, given: Given) -> Tensor: ...

    @abstractmethod
    def read(self, tensor: Tensor) -> Array:
        """A copy of the tensor as it is now."""

    @abstractmethod
    def counters(self, trips: int) -> Iterable[Tensor]:
        """A loop's index on each trip, as a 0-d tensor of i64."""

    def describe(self, error: Exception) -> str:
        """The framework's words, with the cause on the first line."""
        return f"{type(error).__name__}: {str(error).strip()}"

    def classify(self, error: Exception) -> Failure:
        text = self.describe(error)
        message = text[:_LONGEST_MESSAGE]
        if self.spoiled and re.search(self.spoiled, text):
            return Failure("error", message, spoiled=True)
        if self.refused and re.search(self.refused, text):
            return Failure("refused", message)
        # A mapping may name a function that only other versions of the framework have.
        absent = re.match(r"AttributeError: (module .*|'Tensor' object) has no attribute", text)
        if absent or isinstance(error, NotImplementedError):
            return Failure("unsupported", message)
        if self.unsupported and re.search(self.unsupported, text):
            return Failure("unsupported", message)
        return Failure("error", message)
