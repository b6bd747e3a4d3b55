"""How a person writes one framework."""

from __future__ import annotations

import math
import struct
from abc import ABC, abstractmethod
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Mapping

from ..case import COMPLEX_NAMES, TYPE_NAMES, Array, Case, Given, Query
from ..reproducer.recipes import recipe_source
from ..source import literal, nested_literal

if TYPE_CHECKING:
    from ..adapter import Adapter


def packed(items: list[str]) -> str:
    """One item as it is, and several as a tuple."""
    return items[0] if len(items) == 1 else f"({', '.join(items)})"


def tupled(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else packed(items)


def unpacked(names: list[str]) -> str:
    """The left side of an assignment from a sequence."""
    return f"{names[0]}," if len(names) == 1 else ", ".join(names)


def optional(items: list[str]) -> str:
    """A further argument, if there is any."""
    return f", {packed(items)}" if items else ""


def _shortest(value: float, dtype: str) -> float:
    """The number of the fewest digits that the type rounds to `value`."""
    code = {"f32": "f", "bf16": "f", "f16": "e"}.get(dtype)
    if code is None or not math.isfinite(value) or abs(value) > {"f": 3e38, "e": 6e4}[code]:
        return value
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((x for x in shorter if struct.pack(code, x) == struct.pack(code, value)), value)


def _with_elements(array: Array, shape: list[int], elements: list[Any]) -> Array:
    if array.dtype in COMPLEX_NAMES:
        elements = [part for z in elements for part in (z.real, z.imag)]
    return Array(array.dtype, shape, memoryview(struct.pack(f"{len(elements)}d", *elements)))


class Idiom(ABC):
    """Its methods get queries whose names are variables, with no cotangent that goes unsaid."""

    imports: Mapping[str, str] = MappingProxyType({})
    """Those that the adapter's dialect lacks."""
    module: str
    """What has `zeros`, `ones` and `full`."""
    constructor: str
    """What makes a tensor of nested lists."""
    inferred: tuple[str, ...] = ("i64", "bool")
    """The types that the constructor tells from the elements."""
    untracked: tuple[str, bool] | None = None
    """An attribute of tensors, and its value for one that is cut off from the recorded graph."""
    compiler = ""
    """Compiles the function `{}`: all of a staged engine's case, and else the program."""

    def __init__(self, adapter: Adapter, cautious: bool, expects_none: bool) -> None:
        """A cautious snippet is closer to what the worker did, at the cost of some length."""
        self.adapter = adapter
        self.cautious = cautious
        self.expects_none = expects_none
        self.allows_unused = cautious or expects_none
        self.device = adapter.device

    def may_fork(self) -> bool:
        """Whether a snippet for the CPU can run in a copy of the worker."""
        return self.adapter.may_fork

    def setup(self, case: Case) -> list[str]:
        return []

    @abstractmethod
    def typed(self, dtype: str) -> str:
        """The further argument that gives a new tensor its type, unless that is the default."""

    def placed(self) -> str:
        """The further argument that puts a new tensor on the device."""
        return ""

    def filled(self, shape: list[int], value: str, options: str) -> str:
        named = {"0.0": "zeros", "1.0": "ones"}.get(value)
        if named:
            return f"{self.module}.{named}({literal(shape)}{options})"
        return f"{self.module}.full({literal(shape)}, {value}{options})"

    def new(self, array: Array, more: str = "") -> str:
        """A contiguous tensor, for whose call `more` has further arguments."""
        is_inferred = array.data and array.dtype in self.inferred and not self.cautious
        options = ("" if is_inferred else self.typed(array.dtype)) + self.placed() + more
        elements = [_shortest(element, array.dtype) for element in array.elements()]
        # Compared as text, which tells -0 from 0.
        is_even = len(elements) > 2 and len(set(map(repr, elements))) == 1
        if not elements or (is_even and array.dtype not in ("bool", "i64")):
            return self.filled(array.shape, literal(elements[0] if elements else 0.0), options)
        data = nested_literal(_with_elements(array, array.shape, elements))
        return f"{self.constructor}({data}{options})"

    def drawn(self, given: Given, more: str = "") -> str:
        """The same, for any input or direction, which may have a recipe in the place of data."""
        array = given.array
        if not given.recipe:
            return self.new(array, more)
        options = self.always_typed(array.dtype) + self.placed() + more
        return f"{self.constructor}({recipe_source(array, given.recipe)}{options})"

    def always_typed(self, dtype: str) -> str:
        """As `typed`, for a constructor that would else keep the float64 of a NumPy array."""
        return self.typed(dtype) or f", dtype={literal(TYPE_NAMES[dtype])}"

    def transposed(self, tensor: str, rank: int) -> str:
        """The same values in column-major order, if the framework has layouts."""
        return tensor

    def expanded(self, scalar: str, shape: list[int]) -> str:
        return f"{self.module}.broadcast_to({scalar}, {literal(shape)})"

    def has_layout(self, layout: str) -> bool:
        return hasattr(self.adapter.calls, layout)

    def tensor(self, given: Given) -> str:
        array, elements = given.array, given.array.elements()
        if not (elements or given.recipe) or not self.has_layout(given.layout):
            return self.drawn(given)
        if given.layout == "transposed":
            return self.transposed(self.drawn(given), len(array.shape))
        if given.recipe or given.layout not in ("strided", "broadcast"):
            # The function of `calls` that has the layout's name is inlined, or else copied.
            arguments = [self.drawn(given), *map(literal, given.layout_arguments)]
            return f"{given.layout}({', '.join(arguments)})"
        if given.layout == "strided":
            spread = [x for element in elements for x in (0.0, element)]
            return f"{self.new(_with_elements(array, [*array.shape, 2], spread))}[..., 1]"
        return self.expanded(self.new(_with_elements(array, [], elements[:1])), array.shape)

    def define(self, given: Given) -> list[str]:
        return [f"{given.name} = {self.tensor(given)}"]

    def run(self, givens: list[Given], body: list[str], wanted: list[str]) -> list[str]:
        """Lines after which the `wanted` names can be printed."""
        return [*(line for given in givens for line in self.define(given)), *body]

    def implies_ones(self, shape: list[int]) -> bool:
        """Whether reverse mode needs no cotangent for an output of this shape."""
        return not shape

    def recorded(self, query: Query) -> list[str]:
        """A query of a graph that has been recorded."""
        raise NotImplementedError

    def block(self, query: Query, body: list[str]) -> list[str] | None:
        """A transform that watches `body` run, or None if it takes a function."""
        return None

    def transform(self, query: Query, function: str) -> list[str]:
        """A transform of a function that takes `wrt` and returns `of`."""
        raise NotImplementedError

    def element(self, tensor: str, index: str) -> str:
        """A Python number. `index` is empty, or has its square brackets."""
        return f"{tensor}{index}.item()"

    def computed(self, tensor: str) -> str:
        """What has to be printed for a lazy framework to compute the tensor."""
        return tensor


def gradient_call(module: str, query: Query, function: str) -> str:
    """The gradient of a scalar, as JAX, MLX and `torch.func` spell it."""
    places = f", argnums={tuple(range(len(query.wrt)))}" if len(query.wrt) > 1 else ""
    call = f"{module}.grad({function}{places})({', '.join(query.wrt)})"
    return f"{', '.join(query.results)} = {call}"


def transform_call(module: str, query: Query, function: str) -> str:
    """As JAX and `torch.func` spell it."""
    if query.kind == "jvp":
        call = f"{module}.jvp({function}, {tupled(query.wrt)}, {tupled(query.directions)})"
        return f"_, {packed(query.results)} = {call}"
    if not query.directions:
        return gradient_call(module, query, function)
    pull_back = f"{module}.vjp({function}, {', '.join(query.wrt)})[1]"
    return f"{unpacked(query.results)} = {pull_back}({packed(query.directions)})"
