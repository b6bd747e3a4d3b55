"""`check` for JAX."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Sequence

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ..case import DTYPE_NAMES
from .framework import Data, Framework, Function, Tensor, Tensors


class Jax(Framework):
    def is_tensor(self, leaf: object) -> bool:
        return isinstance(leaf, (jax.Array, np.ndarray))

    def tensors_in(self, tree: Any, path: str = "") -> Iterator[tuple[str, Tensor]]:
        for keys, leaf in jax.tree_util.tree_flatten_with_path(tree)[0]:
            if self.is_tensor(leaf):
                yield path + jax.tree_util.keystr(keys), leaf

    def with_tensors(self, tree: Any, tensors: Iterator[Tensor]) -> Any:
        return jax.tree_util.tree_map(lambda x: next(tensors) if self.is_tensor(x) else x, tree)

    @contextlib.contextmanager
    def scope(self, has_float64: bool) -> Iterator[None]:
        enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
        types = enable_x64(True) if has_float64 else contextlib.nullcontext()
        with types, jax.default_matmul_precision("highest"):
            yield

    def read(self, tensor: Tensor) -> NDArray[np.float64]:
        return np.asarray(tensor).astype(np.float64)

    def make(self, data: Data, like: Tensor = None) -> Tensor:
        elements = data.elements.astype(jnp.dtype(DTYPE_NAMES[data.dtype]))
        return jax.device_put(
            elements, like.sharding if getattr(like, "committed", False) else None
        )

    def argument(self, tensor: Tensor, like: Tensor, dtype: str | None) -> Tensor:
        return tensor.astype(jnp.dtype(DTYPE_NAMES[dtype])) if dtype else tensor

    def values(self, function: Function, x: Tensors) -> Tensors:
        return function(x)

    def gradient(self, function: Function, x: Tensors, u: Sequence[Data]) -> Tensors:
        return _pull_back(function, x, list(map(self.make, u)))

    def second(
        self, function: Function, x: Tensors, u: Sequence[Data], w: Sequence[Data]
    ) -> Tensors:
        def gradient(both: Tensors) -> Tensors:
            return _pull_back(function, both[: len(x)], both[len(x) :])

        return _pull_back(gradient, x + list(map(self.make, u)), list(map(self.make, w)))


def _pull_back(function: Function, x: Tensors, u: Tensors) -> Tensors:
    return list(jax.vjp(function, x)[1](u)[0])
