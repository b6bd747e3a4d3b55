"""The operations of oracles/function/vector.h, on float64 vectors that stay where they are."""

from __future__ import annotations

import math
from typing import Any, ContextManager

import numpy as np
from numpy.typing import NDArray

from ..case import DTYPE_NAMES

Vector = Any
_TYPES = ("f64", "f32", "f16", "bf16")
_SAMPLE_STRIDE = 2_147_483_647


class Arithmetic:
    """In NumPy. A subclass for a library that is like it overrides the first few methods.

    An operation that makes a vector takes the size of that first.
    """

    library: Any = np
    is_on_host = True

    def scope(self) -> ContextManager[object]:
        return np.errstate(all="ignore")

    def upload(self, elements: NDArray[Any]) -> Vector:
        return elements

    def download(self, vector: Vector) -> NDArray[np.float64]:
        return np.asarray(vector)

    def cast(self, vector: Vector, dtype: str) -> Vector:
        if dtype != "bf16":
            return vector.astype(DTYPE_NAMES[dtype])
        fraction, exponent = np.frexp(vector)
        return np.ldexp(np.round(fraction * 256), exponent - 8).astype(np.float32)

    def uniform(self, size: int, seed: int) -> Vector:
        return np.random.default_rng(seed).random(size)

    def full(self, size: int, value: float) -> Vector:
        return self.library.broadcast_to(self.upload(np.array([value])), (size,))

    def ramp(self, size: int) -> Vector:
        return self.upload(np.arange(size, dtype=np.float64))

    def add(self, size: int, a: Vector, b: Vector, factor: float) -> Vector:
        return a + b if factor == 1 else a - b if factor == -1 else a + factor * b

    def weights(self, size: int, seed: float) -> Vector:
        drawn = self.uniform(size, int(seed))
        # Of [0, 1), the lower half goes to [-1, -0.5).
        return self.library.where(drawn < 0.5, drawn - 1, drawn)

    def slice(self, size: int, a: Vector, begin: float) -> Vector:
        return a[int(begin) : int(begin) + size]

    def join(self, size: int, *pieces: Vector) -> Vector:
        return self.library.concatenate(pieces)

    def round(self, size: int, a: Vector, dtype: float) -> Vector:
        return self.cast(self.cast(a, _TYPES[int(dtype)]), "f64")

    def multiply(self, size: int, a: Vector, b: Vector) -> Vector:
        return a * b

    def weigh(self, size: int, a: Vector, weights: Vector) -> Vector:
        product = a * weights
        return product if math.isfinite(product.sum()) else self.where(size, weights, product, 0.0)

    def divide(self, size: int, a: Vector, b: Vector) -> Vector:
        return a / b

    def maximum(self, size: int, a: Vector, b: Vector) -> Vector:
        return self.library.clip(a, b, None)

    def minimum(self, size: int, a: Vector, b: Vector) -> Vector:
        return self.library.clip(a, None, b)

    def abs(self, size: int, a: Vector) -> Vector:
        return abs(a)

    def greater(self, size: int, a: Vector, b: Vector) -> Vector:
        return self.cast(a > b, "f64")

    def where(self, size: int, mask: Vector, a: Vector, b: Vector) -> Vector:
        return self.library.where(mask != 0, a, b)

    def is_finite(self, size: int, a: Vector) -> Vector:
        return self.cast(self.library.isfinite(a), "f64")

    def sum(self, a: Vector) -> float:
        return float(a.sum())

    def dot(self, a: Vector, weights: Vector) -> float:
        quick = float(a @ weights)
        return quick if math.isfinite(quick) else self.sum(self.weigh(len(a), a, weights))

    def norm(self, a: Vector) -> float:
        squares = float(a @ a)
        if 1e-200 < squares < math.inf:
            return math.sqrt(squares)
        most = self.largest(a)
        scaled = self._finite(a) / (most or 1)
        return most * math.sqrt(scaled @ scaled)

    def largest(self, a: Vector) -> float:
        most, least = float(a.max()), float(a.min())
        return (
            max(most, -least)
            if math.isfinite(most / 2 + least / 2)
            else self.largest(self._finite(a))
        )

    def argmax(self, a: Vector) -> float:
        return float(a.argmax())

    def sample(self, a: Vector, count: float) -> NDArray[np.float64]:
        if len(a) > count:
            a = a[self.upload(np.arange(int(count)) * _SAMPLE_STRIDE % len(a))]
        return self.download(a)

    def _finite(self, a: Vector) -> Vector:
        return self.library.where(self.library.isfinite(a), a, 0.0)
