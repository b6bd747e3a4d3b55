"""`check` for JAX."""

from __future__ import annotations

import contextlib
from typing import Any, ContextManager, Iterator, Sequence

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ..case import DTYPE_NAMES
from .arithmetic import Arithmetic, Vector
from .framework import Data, Framework, Function, Tensor, Tensors


def _with_float64() -> ContextManager[object]:
    scope: ContextManager[object]
    scope = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)
    return scope


class JaxArithmetic(Arithmetic):
    library = jnp
    is_on_host = False

    def __init__(self, device: Any) -> None:
        self._device = device

    def scope(self) -> ContextManager[object]:
        return _with_float64()

    def upload(self, elements: NDArray[Any]) -> Vector:
        return jax.device_put(elements, self._device)

    def cast(self, vector: Vector, dtype: str) -> Vector:
        return vector.astype(DTYPE_NAMES[dtype])

    def uniform(self, size: int, seed: int) -> Vector:
        with jax.default_device(self._device):
            return jax.random.uniform(jax.random.PRNGKey(seed), (size,), jnp.float64)


class Jax(Framework):
    """A complex tensor is differentiated as its pairs, so JAX's convention for it plays no part."""

    name = "jax"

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
        types = _with_float64() if has_float64 else contextlib.nullcontext()
        with types, jax.default_matmul_precision("highest"):
            yield

    def settle_on(self, tensor: Tensor) -> None:
        devices = list(tensor.devices()) if isinstance(tensor, jax.Array) else []
        if len(devices) == 1 and devices[0].platform == "gpu":
            self.arithmetic = JaxArithmetic(devices[0])

    def as_pairs(self, tensor: Tensor) -> Tensor:
        return jnp.stack([tensor.real, tensor.imag], -1) if self.is_complex(tensor) else tensor

    def from_pairs(self, pairs: Tensor, like: Tensor) -> Tensor:
        return jax.lax.complex(pairs[..., 0], pairs[..., 1]) if self.is_complex(like) else pairs

    def read(self, tensor: Tensor) -> NDArray[np.float64]:
        return np.asarray(self.as_pairs(tensor)).astype(np.float64)

    def make(self, data: Data, like: Tensor = None) -> Tensor:
        elements = data.elements.astype(jnp.dtype(DTYPE_NAMES[data.dtype]))
        return jax.device_put(
            elements, like.sharding if getattr(like, "committed", False) else None
        )

    def vector_of(self, tensor: Tensor, like: Tensor) -> Vector:
        if self.arithmetic.is_on_host:
            return super().vector_of(tensor, like)
        with self.arithmetic.scope():
            return jnp.asarray(self.as_pairs(tensor), jnp.float64).ravel()

    def argument(self, tensor: Tensor, like: Tensor, dtype: str | None) -> Tensor:
        if not dtype:
            return tensor
        kind = jnp.dtype(DTYPE_NAMES[dtype])
        return tensor.astype(jnp.result_type(kind, 1j) if self.is_complex(like) else kind)

    def gradient(self, function: Function, x: Tensors, u: Sequence[Data]) -> Tensors:
        return self.pull_back(function, x, list(map(self.make, u)))

    def pull_back(self, function: Function, x: Tensors, u: Tensors) -> Tensors:
        return list(jax.vjp(function, x)[1](u)[0])

    def tangents(self, function: Function, x: Tensors, v: Tensors) -> Tensors:
        return list(jax.jvp(function, (x,), (v,))[1])
