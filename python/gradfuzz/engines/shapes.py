"""Arithmetic on shapes and indices that several frameworks need. Reproducers copy these."""

from __future__ import annotations

import math
from typing import Any, Sequence

import numpy as np

Ints = Sequence[int]


def unflattened(shape: Ints, axis: int, sizes: Ints) -> list[int]:
    return [*shape[:axis], *sizes, *shape[axis:][1:]]


def flattened(shape: Ints, first: int, last: int) -> list[int]:
    end = last % len(shape) + 1
    return [*shape[:first], math.prod(shape[first:end]), *shape[end:]]


def swapped(rank: int, first: int, second: int) -> list[int]:
    order = list(range(rank))
    order[first], order[second] = order[second], order[first]
    return order


def cropped(x: Any, index: Any, axis: int) -> Any:
    """The part of `x` that an index reaches, which may be smaller on the other axes."""
    bounds = [slice(size) for size in index.shape]
    bounds[axis] = slice(None)
    return x[tuple(bounds)]


def coordinates(index: Any, axis: int) -> tuple[Any, ...]:
    """An index array for each axis, where `index` is the one for `axis`."""
    grid = list(np.indices(tuple(index.shape)))
    grid[axis] = index
    return tuple(grid)


def along(rank: int, axis: int, index: Any) -> tuple[Any, ...]:
    return (slice(None),) * (axis % rank) + (index,)


def neutral(reduce: str) -> float:
    """What a scatter's target must hold to count for nothing."""
    return {"sum": 0.0, "prod": 1.0, "amax": -math.inf, "amin": math.inf}[reduce]


def pad_widths(rank: int, pad: Ints) -> list[tuple[int, int]]:
    """A pair for each axis, from pairs for the last axes that are listed from the end."""
    pairs = list(zip(pad[::2], pad[1::2]))[::-1]
    return [(0, 0)] * (rank - len(pairs)) + pairs


def crop(x: Any, pad: Ints) -> Any:
    """What is left of `x` by the negative widths."""
    widths = pad_widths(len(x.shape), pad)
    bounds = [slice(max(-before, 0), min(after, 0) or None) for before, after in widths]
    return x[tuple(bounds)] if min(pad) < 0 else x


def growth(rank: int, pad: Ints) -> list[tuple[int, int]]:
    return [(max(before, 0), max(after, 0)) for before, after in pad_widths(rank, pad)]


def overhang(size: int, kernel: int, stride: int, padding: int, dilation: int = 1) -> int:
    """How far the last window reaches past the padding in ceil mode."""
    span = dilation * (kernel - 1) + 1
    start = math.ceil((size + 2 * padding - span) / stride) * stride
    return start + span - size - 2 * padding if start < size + padding else 0


def pool_widths(
    shape: Ints,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    dilation: Ints = (1, 1, 1),
) -> list[tuple[int, int]]:
    """The padding of each axis, with room for the last window of ceil mode."""
    axes = zip(shape[2:], kernel, stride, padding, dilation)
    return [(0, 0), (0, 0), *[(axis[3], axis[3] + ceil_mode * overhang(*axis)) for axis in axes]]


def counted(shape: Ints, padding: Ints, widths: list[tuple[int, int]], count_padding: bool) -> Any:
    """1 where an element of the padded tensor counts towards an average, and else 0."""
    inner = np.pad(
        np.ones(shape), [(0, 0), (0, 0), *zip(padding, padding)], constant_values=count_padding
    )
    return np.pad(inner, [(0, after - before) for before, after in widths])


def per_channel(vector: Any, rank: int) -> Any:
    """A vector that broadcasts along the second axis."""
    return vector[(slice(None),) + (None,) * (rank - 2)]


def affine(x: Any, weight: Any, bias: Any) -> Any:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def channel_affine(x: Any, weight: Any, bias: Any) -> Any:
    return affine(x, *[v if v is None else per_channel(v, len(x.shape)) for v in (weight, bias)])


def batch_axes(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank))


def last_axes(shape: Ints) -> tuple[int, ...]:
    return tuple(range(-len(shape), 0))


def pieces(size: int, length: int) -> list[int]:
    return [min(length, size - start) for start in range(0, size, length)]
