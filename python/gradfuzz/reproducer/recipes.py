"""How a script makes the elements of a large tensor. docs/reference/cases.md gives the formulas."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ..case import COMPLEX_NAMES, Array
from ..source import literal

# Only scripts call the two functions that need it, and a worker for PyTorch runs without it.
if TYPE_CHECKING:
    import numpy as np


def uniform(shape: list[int], seed: int, low: float, high: float, gap: float = 0.0) -> Any:
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


def with_elements(array: Any, offsets: list[int], values: list[float]) -> Any:
    array = array.astype(float)
    array.flat[offsets] = values
    return array


def _drawn(recipe: dict[str, Any], shape: list[int]) -> str:
    kind, seed = recipe["distribution"], literal(int(recipe.get("seed", 0)))
    if kind == "range":
        return f"np.arange({math.prod(shape)}).reshape({literal(shape)})"
    if kind == "permutation":
        first, last = recipe["axes"]
        lanes = [*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]]
        samples = f"np.random.RandomState({seed}).random_sample({literal(lanes)})"
        order = f"{samples}.argsort({literal(first)}, 'stable')"
        return order if lanes == shape else f"{order}.reshape({literal(shape)})"
    low, high, gap = (float(recipe.get(name, 0)) for name in ("low", "high", "gap"))
    if low == high and not gap:
        source = f"np.full({literal(shape)}, {literal(low)})"
    elif low == 0 and not gap:
        source = f"np.random.RandomState({seed}).random_sample({literal(shape)})"
        source = source if high == 1 else f"({literal(high)} * {source})"
    else:
        rest = f", gap={literal(gap)}" if gap else ""
        source = f"uniform({literal(shape)}, {seed}, {literal(low)}, {literal(high)}{rest})"
    return f"np.floor({source})" if kind == "whole" else source


def recipe_source(array: Array, recipe: dict[str, Any]) -> str:
    """An expression for a NumPy array that any framework rounds to the right elements."""
    source = _drawn(recipe, array.shape)
    if array.dtype in COMPLEX_NAMES:
        source = f"{_drawn(recipe, [*array.shape, 2])}.view(complex)[..., 0]"
    if recipe.get("diagonal"):
        rows, columns = map(literal, array.shape[-2:])
        source = f"({source} + {literal(float(recipe['diagonal']))} * np.eye({rows}, {columns}))"
    if recipe.get("set"):
        offsets = [int(offset) for offset, _ in recipe["set"]]
        values = [float(value) for _, value in recipe["set"]]
        source = f"with_elements({source}, {literal(offsets)}, {literal(values)})"
    return f"{source}.astype(np.float32)" if array.dtype in ("f16", "bf16") else source
