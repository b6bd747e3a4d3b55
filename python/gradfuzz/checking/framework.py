"""What `check` and `dump` need of a framework."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from typing import Any, Callable, ContextManager, Iterator, List, NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray

from ..case import DTYPE_NAMES

Tensor = Any
Tensors = List[Tensor]
Function = Callable[[Tensors], Tensors]

BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
_SHORT_NAMES = {DTYPE_NAMES[short]: short for short in BITS}


class Data(NamedTuple):
    dtype: str
    elements: NDArray[np.float64]
    name: str = ""


def _children(tree: Any) -> list[tuple[Any, Any]]:
    if isinstance(tree, dict):
        return list(tree.items())
    return list(enumerate(tree)) if isinstance(tree, (tuple, list)) else []


class Framework(ABC):
    @abstractmethod
    def is_tensor(self, leaf: object) -> bool: ...

    @abstractmethod
    def read(self, tensor: Tensor) -> NDArray[np.float64]: ...

    @abstractmethod
    def make(self, data: Data, like: Tensor) -> Tensor:
        """A new tensor on the device of `like`."""

    @abstractmethod
    def argument(self, tensor: Tensor, like: Tensor, dtype: str | None) -> Tensor:
        """A copy that the function may overwrite, laid out as `like`, and of `dtype` if set."""

    @abstractmethod
    def values(self, function: Function, x: Tensors) -> Tensors: ...

    @abstractmethod
    def gradient(self, function: Function, x: Tensors, u: Sequence[Data]) -> Tensors:
        """None stands for zeros, in this and the next."""

    @abstractmethod
    def second(
        self, function: Function, x: Tensors, u: Sequence[Data], w: Sequence[Data]
    ) -> Tensors: ...

    def wants_gradient(self, tensor: Tensor) -> bool:
        return False

    @abstractmethod
    def scope(self, has_float64: bool) -> ContextManager[object]:
        """Each call runs in it. It turns off TF32, whose rounding would read as a wrong rule."""

    def type_name(self, tensor: Tensor) -> str:
        return str(tensor.dtype).rpartition(".")[2]

    def dtype(self, leaf: object) -> str | None:
        """None for anything but a floating tensor."""
        return _SHORT_NAMES.get(self.type_name(leaf)) if self.is_tensor(leaf) else None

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
        return getattr(tree, "_make", type(tree))(children.values())


class TapeFramework(Framework):
    """One that records operations on tensors that are marked as needing a gradient."""

    @abstractmethod
    def leaf(self, tensor: Tensor) -> Tensor: ...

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
        self, of: Tensors, wrt: Tensors, cotangents: Tensors, create_graph: bool
    ) -> Tensors: ...

    def values(self, function: Function, x: Tensors) -> Tensors:
        # Recorded, as the function may take a gradient itself, or pick its kernel by that.
        return function([self.leaf(tensor) for tensor in x])

    def gradient(self, function: Function, x: Tensors, u: Sequence[Data]) -> Tensors:
        leaves = [self.leaf(tensor) for tensor in x]
        y = function(leaves)
        return self.pull_back(y, leaves, list(map(self.make, u, y)), create_graph=False)

    def second(
        self, function: Function, x: Tensors, u: Sequence[Data], w: Sequence[Data]
    ) -> Tensors:
        leaves = [self.leaf(tensor) for tensor in x]
        y = function(leaves)
        cotangents = [self.leaf(cotangent) for cotangent in map(self.make, u, y)]
        g = self.pull_back(y, leaves, cotangents, create_graph=True)
        return self.pull_back(
            g, leaves + cotangents, list(map(self.make, w, x)), create_graph=False
        )

    def pull_back(
        self, of: Tensors, wrt: Tensors, cotangents: Tensors, create_graph: bool
    ) -> Tensors:
        live = [i for i, item in enumerate(of) if item is not None and self.wants_gradient(item)]
        if not live:
            return [None] * len(wrt)
        return self.grad([of[i] for i in live], wrt, [cotangents[i] for i in live], create_graph)
