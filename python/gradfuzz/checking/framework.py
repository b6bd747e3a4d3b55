"""What `check` and `dump` need of a framework."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
from abc import ABC, abstractmethod
from typing import Any, Callable, ContextManager, Iterator, List, NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray

from ..case import DTYPE_NAMES
from .arithmetic import Arithmetic, Vector

Tensor = Any
Tensors = List[Tensor]
Function = Callable[[Tensors], Tensors]

BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
_SHORT_NAMES = {DTYPE_NAMES[short]: short for short in BITS}
_COMPLEX_PARTS = {"complex32": "f16", "complex64": "f32", "complex128": "f64"}


class Data(NamedTuple):
    dtype: str
    elements: NDArray[np.float64]
    name: str = ""


def _children(tree: Any) -> list[tuple[Any, Any]]:
    if isinstance(tree, dict):
        return list(tree.items())
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return [(one.name, getattr(tree, one.name, None)) for one in dataclasses.fields(tree)]
    return list(enumerate(tree)) if isinstance(tree, (tuple, list)) else []


class Framework(ABC):
    name: str
    arithmetic = Arithmetic()

    @abstractmethod
    def is_tensor(self, leaf: object) -> bool: ...

    @abstractmethod
    def read(self, tensor: Tensor) -> NDArray[np.float64]:
        """A complex tensor gets one more axis, of length 2."""

    @abstractmethod
    def make(self, data: Data, like: Tensor) -> Tensor:
        """A new tensor on the device of `like`, and complex if that is."""

    @abstractmethod
    def argument(self, tensor: Tensor, like: Tensor, dtype: str | None) -> Tensor:
        """A copy that the function may overwrite, laid out as `like`, and of `dtype` if set."""

    @abstractmethod
    def gradient(self, function: Function, x: Tensors, u: Sequence[Data]) -> Tensors:
        """None stands for zeros."""

    @abstractmethod
    def scope(self, has_float64: bool) -> ContextManager[object]:
        """Calls run in it. It turns off TF32, whose rounding would read as a wrong rule."""

    def settle_on(self, tensor: Tensor) -> None:  # noqa: B027
        """Chooses the arithmetic, so that vectors stay on this tensor's GPU if it has one."""

    def vector_of(self, tensor: Tensor, like: Tensor) -> Vector:
        """A copy of the elements that `like` stores."""
        return self.read(tensor).flatten()

    def tensor_of(self, vector: Vector, like: Tensor, dtype: str) -> Tensor:
        """A new tensor with no history, laid out as `like`."""
        return self.make(Data(dtype, vector.reshape(self.shape(like))), like)

    def shape(self, tensor: Tensor) -> tuple[int, ...]:
        """Of the real numbers that it stores."""
        return (*tensor.shape, *[2] * self.is_complex(tensor))

    def wants_gradient(self, tensor: Tensor) -> bool:
        return False

    def state_of(self, module: object) -> list[tuple[str, Tensor]]:
        """The parameters and buffers, if it is a module."""
        return []

    def can_lend(self, tensor: Tensor) -> bool:
        """Whether the function may know this input by itself, as a module knows its parameter."""
        return False

    def lend(self, own: Tensor, value: Tensor, undo: contextlib.ExitStack) -> Tensor:
        """Gives the user's own tensor these elements and this type until `undo`."""
        raise NotImplementedError

    def seed(self, seed: int) -> None:  # noqa: B027
        """Of the framework's global generator, if it has one."""

    def random_state(self) -> object:
        return None

    def keeping_random_state(self) -> ContextManager[object]:
        return contextlib.nullcontext()

    def type_name(self, tensor: Tensor) -> str:
        return str(tensor.dtype).rpartition(".")[2]

    def is_complex(self, tensor: Tensor) -> bool:
        return self.type_name(tensor) in _COMPLEX_PARTS

    def dtype(self, leaf: object) -> str | None:
        """None for anything but a floating tensor. For a complex one, it is that of a part."""
        if not self.is_tensor(leaf):
            return None
        name = self.type_name(leaf)
        return _SHORT_NAMES.get(name) or _COMPLEX_PARTS.get(name)

    def tensors_in(self, tree: Any, path: str = "") -> Iterator[tuple[str, Tensor]]:
        if self.is_tensor(tree):
            yield path, tree
        for key, child in _children(tree):
            yield from self.tensors_in(child, f"{path}[{key!r}]")

    def with_tensors(self, tree: Any, tensors: Iterator[Tensor]) -> Any:
        if self.is_tensor(tree):
            return next(tensors)
        if next(self.tensors_in(tree), None) is None:
            return tree
        children = {key: self.with_tensors(child, tensors) for key, child in _children(tree)}
        if isinstance(tree, dict):
            rebuilt = copy.copy(tree)
            # The outputs of Hugging Face's models refuse `update`.
            for key, child in children.items():
                rebuilt[key] = child
            return rebuilt
        if dataclasses.is_dataclass(tree):
            record = copy.copy(tree)
            for key, child in children.items():
                object.__setattr__(record, key, child)
            return record
        return getattr(tree, "_make", type(tree))(children.values())


class TapeFramework(Framework):
    """One that records operations on tensors that are marked as needing a gradient."""

    # How many values `way` can have. The first has no side effects, and the last is training's.
    ways = 1
    way = 0

    @abstractmethod
    def leaf(self, tensor: Tensor, wants_gradient: bool = True) -> Tensor: ...

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b

    @abstractmethod
    def submodules(self, module: Any) -> list[tuple[str, Any]]:
        """At any depth, with their names."""

    @abstractmethod
    def hook_output(self, module: Any, hook: Callable[[Any, Any, Any], Any]) -> Any:
        """The hook's result takes the output's place, until the handle's `remove` is called."""

    @abstractmethod
    def grad(
        self, of: Tensors, wrt: Tensors, cotangents: Tensors, create_graph: bool, again: bool
    ) -> Tensors:
        """With `again`, another pass over the graph will follow."""

    @abstractmethod
    def version(self, tensor: Tensor) -> int:
        """It grows with each write that autograd is told of."""

    def are_same(self, a: Tensor, b: Tensor) -> bool:
        return bool(np.array_equal(self.read(a), self.read(b), equal_nan=True))

    def recording(self, undo: contextlib.ExitStack) -> ContextManager[object]:
        """A forward pass runs in it, and its backward pass before `undo`."""
        return contextlib.nullcontext()

    def strangers(self, outputs: Tensors, inputs: Tensors) -> int:
        """How many leaves the outputs depend on that require a gradient and are no inputs."""
        return 0

    def dense(self, output: Tensor) -> Tensor:
        return output

    # These give None if the framework cannot do that.

    def laid_out(self, cotangent: Tensor, layout: str) -> Tensor:
        return None

    def blocked(self, output: Tensor) -> Tensor:
        """The result of an op on it whose backward pass gives no cotangent."""
        return None

    def poisoning(self) -> ContextManager[object] | None:
        """In it, new tensors are full of NaN."""
        return None

    def tangents(self, function: Function, x: Tensors, v: Tensors) -> Tensors | None:
        return None

    def gradient(self, function: Function, x: Tensors, u: Sequence[Data]) -> Tensors:
        leaves = [self.leaf(tensor) for tensor in x]
        y = function(leaves)
        return self.pull_back(y, leaves, list(map(self.make, u, y)))

    def pull_back(
        self,
        of: Tensors,
        wrt: Tensors,
        cotangents: Tensors,
        create_graph: bool = False,
        again: bool = False,
    ) -> Tensors:
        """None stands for a tensor that is left out, and in the result for zeros."""
        live = [i for i, item in enumerate(of) if item is not None and self.wants_gradient(item)]
        wanted = [tensor for tensor in wrt if self.wants_gradient(tensor)]
        if not live:
            return [None] * len(wrt)
        of, cotangents = [of[i] for i in live], [cotangents[i] for i in live]
        found = iter(self.grad(of, wanted, cotangents, create_graph, again))
        return [next(found) if self.wants_gradient(tensor) else None for tensor in wrt]
