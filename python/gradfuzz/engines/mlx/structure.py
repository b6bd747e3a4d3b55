"""MLX's indexing, ordering and matrix functions. The functions here only fit shapes."""

from __future__ import annotations

import mlx.core as mx

from ...adapter import Tensor
from ...op_table import Either, Limit, Template, accumulating
from ..limits import NO_AVERAGING_SCATTER
from ..shapes import along, coordinates, neutral, unflattened


def positions(index: Tensor, axis: int) -> tuple[Tensor, ...]:
    return tuple(map(mx.array, coordinates(index, axis)))


def assigned(x: Tensor, where: object, source: Tensor) -> Tensor:
    y = mx.array(x)
    y[where] = source
    return y


def reduce_at(x: Tensor, where: object, source: Tensor, reduce: str, include_self: bool) -> Tensor:
    at = (x if include_self else assigned(x, where, neutral(reduce))).at[where]
    combine = {"sum": at.add, "prod": at.multiply, "amax": at.maximum, "amin": at.minimum}
    return combine[reduce](source)


def narrow(x: Tensor, axis: int, start: int, length: int) -> Tensor:
    first = mx.array([start + x.shape[axis] if start < 0 else start])
    return mx.slice(x, first, [axis], unflattened(x.shape, axis, [length]))


def ordered(x: Tensor, axis: int, descending: bool) -> Tensor:
    y = mx.sort(x, axis)
    return mx.flip(y, axis) if descending else y


def topk(x: Tensor, k: int, axis: int, largest: bool) -> Tensor:
    """mx.topk gives the largest, in no order."""
    return ordered(mx.topk(x, k, axis) if largest else -mx.topk(-x, k, axis), axis, largest)


def kthvalue(x: Tensor, k: int, axis: int, keepdim: bool) -> Tensor:
    return mx.partition(x, k - 1, axis)[along(x.ndim, axis, slice(k - 1, k) if keepdim else k - 1)]


def solve_triangular(a: Tensor, b: Tensor, upper: bool, left: bool) -> Tensor:
    """It is documented only for a matrix that is triangular."""
    a = mx.triu(a) if upper else mx.tril(a)
    if left:
        return mx.linalg.solve_triangular(a, b, upper=upper)
    return mx.linalg.solve_triangular(a.T, b.T, upper=not upper).T


_ALONG = "along({0}.ndim, {dim}, {1})"


OPS: dict[str, Template] = {
    "scatter": "assigned({0}, positions({1}, {dim}), {2})",
    "scatter_add": "{0}.at[positions({1}, {dim})].add({2})",
    "put": accumulating(
        "{0}.reshape(-1).at[{1}].add({2}).reshape({0}.shape)",
        "assigned({0}.reshape(-1), {1}, {2}).reshape({0}.shape)",
    ),
    "index_put": accumulating("{0}.at[{1}, {2}].add({3})", "assigned({0}, ({1}, {2}), {3})"),
    "index_copy": f"assigned({{0}}, {_ALONG}, {{2}})",
    "index_fill": f"assigned({{0}}, {_ALONG}, {{value}})",
    "index_reduce": f"reduce_at({{0}}, {_ALONG}, {{2}}, {{reduce}}, {{include_self}})",
    "scatter_reduce": "reduce_at({0}, positions({1}, {dim}), {2}, {reduce}, {include_self})",
    "masked_scatter": (
        "assigned({0}, mx.broadcast_to(mx.stop_gradient({1}), {0}.shape), {2}.reshape(-1))"
    ),
    "narrow": "narrow({0}, {dim}, {start}, {length})",
    "select_scatter": "assigned({0}, np.s_[{selected}], {1})",
    "slice_scatter": "assigned({0}, np.s_[{sliced}], {1})",
    "sort": "ordered({0}, {dim}, {descending})",
    "topk": "topk({0}, {k}, {dim}, {largest})",
    "kthvalue": "kthvalue({0}, {k}, {dim}, {keepdim})",
    "aminmax": "mx.minmax({0}, axis={dim}, keepdims={keepdim})",
    "median": "mx.median({0}, axis={dim}, keepdims={keepdim})",
    "tensordot": "mx.tensordot({0}, {1}, [{dims_a}, {dims_b}])",
    "inner": "mx.inner({0}, {1})",
    "vecdot": "mx.vecdot({0}, {1}, axis={dim})",
    "diag": "mx.diag({0}, {offset})",
    "cross": "mx.linalg.cross({0}, {1}, axis={dim})",
    "diag_embed": "mx.diag({0}, {offset}).transpose({dim1}, {dim2})",
    "matrix_norm": "mx.linalg.norm({0}, {matrix_ord}, axis=[-2, -1], keepdims={keepdim})",
    "slogdet": "mx.linalg.slogdet({0})[1]",
    "solve": Either(
        lambda call: call.attributes["left"],
        "mx.linalg.solve({0}, {1})",
        "mx.linalg.solve({0}.swapaxes(-1, -2), {1}.swapaxes(-1, -2)).swapaxes(-1, -2)",
    ),
    "solve_triangular": "solve_triangular({0}, {1}, {upper}, {left})",
    "triangular_solve": Either(
        lambda call: call.attributes["transpose"],
        "solve_triangular({1}.mT, {0}, not {upper}, True)",
        "solve_triangular({1}, {0}, {upper}, True)",
    ),
    "cholesky_inverse": Either(
        lambda call: call.attributes["upper"],
        "mx.linalg.cholesky_inv(mx.triu({0}), upper=True)",
        "mx.linalg.cholesky_inv(mx.tril({0}))",
    ),
}

LIMITS = [
    NO_AVERAGING_SCATTER,
    Limit(
        ("median",),
        lambda operands, given: operands[0].shape[given["dim"]] % 2 == 0,
        "the lower of two medians",
    ),
    Limit(("diag_embed",), lambda operands, _: operands[0].ndim > 1, "a batch of diagonals"),
    Limit(
        ("solve_triangular", "triangular_solve"),
        lambda _, given: given["unitriangular"],
        "a unit diagonal",
    ),
]
