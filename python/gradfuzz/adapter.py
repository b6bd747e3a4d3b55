"""What a framework provides in order to be an engine."""

from __future__ import annotations

import copy
import itertools
import re
import traceback
from abc import ABC, abstractmethod
from types import MappingProxyType
from typing import Any, Callable, Iterable, List, Mapping, Sequence

from .case import Array, Case, Given
from .op_table import MAPPING_FILE, OpTable
from .recent import Recent
from .reply import Failure, Reply
from .reproducer.dialect import Dialect
from .snippet.idiom import Idiom

Tensor = Any
Tensors = List[Tensor]
Function = Callable[..., Tensors]

REVERSE_MODES = ("reverse", "reverse-over-reverse")
ALL_MODES = (
    *REVERSE_MODES,
    *("forward", "forward-over-reverse", "reverse-over-forward", "forward-over-forward"),
)
THIRD_ORDER_MODES = tuple(
    "-over-".join(passes) for passes in itertools.product(("reverse", "forward"), repeat=3)
)
"""These are not in ALL_MODES, which ends at the second order."""
ALL_VIEWS = (
    *("unsqueeze", "squeeze", "select", "select_at", "slice", "transpose", "permute"),
    *("expand", "diagonal", "unflatten", "unfold", "narrow", "movedim"),
)

_LONGEST_MESSAGE = 2000

# Each framework has its own words for an error of CUDA or its libraries. MLX gives only the call.
_GPU_ERRORS = (
    r"(?i:\b(cuda( driver)?|cudnn|cublas|cusolver|cusparse|hip)( internal)?[ _]?error)"
    r"|\bCU(BLAS|DNN|SOLVER)_STATUS_|\bcu(da|dnn|blas|solver)?[A-Z]\w+\(.*\) failed"
    r"|illegal (memory access|instruction)|misaligned address|unspecified launch failure"
    r"|device-side assert"
)


class UnavailableError(Exception):
    """The engine cannot start. The message says why, and what mends it."""


class WrongOptionError(UnavailableError):
    """The cause is one of the hello's options."""


def _place_in_adapter(error: Exception) -> str | None:
    """Where a mapping or a function of an adapter raised, and None if it was the framework."""
    steps = list(traceback.walk_tb(error.__traceback__))
    # A module or a tensor may look a name up with code of its own.
    while steps and "getattr" in steps[-1][0].f_code.co_name:
        steps.pop()
    if not steps:
        return None
    frame, line = steps[-1]
    file = frame.f_code.co_filename
    if file.startswith(MAPPING_FILE):
        return file
    is_ours = frame.f_globals.get("__name__", "").startswith(f"{__package__}.engines.")
    return f"{file}:{line}" if is_ours else None


class Adapter(ABC):
    """docs/reference/adapters.md describes the fields, and the functions that `calls` may have."""

    framework: str
    label: str
    """An expression for the framework's version, in a reproducer."""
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
    value_sets = 16
    """If it compiles, how many sets of values a campaign runs each program on."""
    stages: Mapping[str, type[Adapter]] = MappingProxyType({})
    """By name, the classes that run a case with less of the engine. The cheapest comes first."""
    screens = False
    """A campaign runs its cases at the first stage, and only confirms failures on the whole."""
    styles: Sequence[str] = ()
    """The ways of compiling or batching that a case may ask for."""
    case_styles: Sequence[str] = ()
    """Those that the case at hand does ask for. `for_case` sets them."""
    may_fork = False
    """Cases run in a forked copy of the worker, so that a crash does not cost a new start."""
    is_lazy = False
    """It computes a tensor, or says that it could not, only once that is read."""
    complete_from: tuple[int, ...] = ()
    """From this version on, the framework has every function that the adapter names."""
    idiom: type[Idiom] | None = None
    """How a snippet spells the framework. An engine without it has no snippets."""

    # `engines.start` sets these, which a reproducer repeats before it imports the framework.
    gpu_environment: Mapping[str, str] = MappingProxyType({})
    preloads: Sequence[str] = ()

    # Frameworks raise one type for nearly everything, so only the text tells these apart.
    refused: str | None = None
    unsupported: str | None = None
    spoiled: str | None = None

    threads = 1
    """As the last case has set them."""
    has_used_threads = False

    def __init__(self) -> None:
        self.recent = Recent(8)

    @abstractmethod
    def run(self, case: Case) -> Reply:
        """An exception of the framework's is part of the reply, and is not raised."""

    def for_case(self, case: Case) -> Adapter:
        """The adapter at the case's stage and styles, with this one's device and settings."""
        if not case.stage and case.styles == self.case_styles:
            return self
        if not case.stage:
            styled = copy.copy(self)
            styled.case_styles = case.styles
            return styled
        staged = object.__new__(self.stages[case.stage])
        vars(staged).update(vars(self))
        return staged.for_case(case._replace(stage=""))

    def use_threads(self, count: int) -> None:
        """With the ability `threads`, `calls` has a function of this name."""
        if count != self.threads:
            self.calls.use_threads(count)
            self.threads, self.has_used_threads = count, True

    def prepare_to_fork(self) -> None:  # noqa: B027
        """Loads what the framework would at its first use, which each copy would repeat."""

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

    def is_older_than(self, version: tuple[int, ...]) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.version))) < version

    def _responds(self) -> bool:
        """Whatever a device's words for a sticky error are, every later call fails too."""
        try:
            self.read(self.make(Given("x", Array("f32", [1], memoryview(bytearray(8))))))
        except Exception:
            return False
        return True

    def _is_spoiled(self, text: str) -> bool:
        if re.search(_GPU_ERRORS, text) or (self.spoiled and re.search(self.spoiled, text)):
            return True
        return self.device != "cpu" and not self._responds()

    def _missing_name(self, message: str, place: str) -> Failure:
        """Only an older version can lack a name. In any other, the name is mistyped or gone."""
        absent = re.match(r"AttributeError: (module .*|'Tensor' object) has no attribute", message)
        if absent and self.is_older_than(self.complete_from):
            return Failure("unsupported", message)
        return Failure("error", f"{message}\nThe adapter names it in {place}")

    def classify(self, error: Exception) -> Failure:
        text = self.describe(error)
        message = text[:_LONGEST_MESSAGE]
        if self._is_spoiled(text):
            return Failure("error", message, spoiled=True)
        if self.refused and re.search(self.refused, text):
            return Failure("refused", message)
        if isinstance(error, AttributeError) and (place := _place_in_adapter(error)):
            return self._missing_name(message, place)
        if isinstance(error, NotImplementedError):
            return Failure("unsupported", message)
        if self.unsupported and re.search(self.unsupported, text):
            return Failure("unsupported", message)
        return Failure("error", message)
