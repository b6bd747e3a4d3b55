"""What a framework provides in order to be an engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Callable, Iterable, List, Sequence

from .case import Array, Case, Given
from .op_table import OpTable
from .reply import Failure, Reply

if TYPE_CHECKING:
    from .reproducer.dialect import Dialect

Tensor = Any
Tensors = List[Tensor]


class UnavailableError(Exception):
    """The engine cannot start. The message says why, and what mends it."""


class Adapter(ABC):
    version: str
    device: str
    table: OpTable
    modes: Sequence[str]
    dtypes: Sequence[str]
    settings: dict[str, str]
    """Switches that change results, as they were set."""

    @abstractmethod
    def run(self, case: Case) -> Reply:
        """An exception of the framework's is part of the reply, and is not raised."""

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

    @abstractmethod
    def classify(self, error: Exception) -> Failure: ...

    # Python's own control flow. A framework that has its own overrides these two.

    def branch(
        self, condition: Tensor, then: Callable[[], Tensors], otherwise: Callable[[], Tensors]
    ) -> Tensors:
        return then() if condition else otherwise()

    def loop(
        self,
        trips: int,
        conditional: bool,
        state: Tensors,
        body: Callable[[Tensor, Tensors], Tensors],
    ) -> Tensors:
        """In a conditional loop, the first of `state` says whether to go on."""
        for counter in self.counters(trips):
            if conditional and not state[0]:
                break
            state = body(counter, state)
        return state
