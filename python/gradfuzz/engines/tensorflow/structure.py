"""TensorFlow's indexing, ordering and matrix functions. The functions here only fit shapes."""

from __future__ import annotations

import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from ...adapter import Tensor
from ...op_table import Derived, Either, Limit, Template, accumulating
from ..limits import NO_AVERAGING_SCATTER
from ..shapes import Ints, coordinates, neutral, unflattened


def positions(index: Tensor, axis: int) -> Tensor:
    """For each element of the index, the whole position that it names."""
    return tf.stack([tf.cast(one, tf.int64) for one in coordinates(index, axis)], axis=-1)


def slice_positions(index: Tensor, axis: int, source: Tensor) -> Tensor:
    """The same for an index that has one element for each slice of the source."""
    spread = index[(slice(None),) + (None,) * (len(source.shape[axis:]) - 1)]
    return positions(tf.broadcast_to(spread, source.shape), axis)


def put(scatter: Tensor, x: Tensor, index: Tensor, source: Tensor) -> Tensor:
    flat = scatter(tf.reshape(x, [-1]), tf.reshape(index, [-1, 1]), tf.reshape(source, [-1]))
    return tf.reshape(flat, x.shape)


def reduce_at(x: Tensor, places: Tensor, source: Tensor, reduce: str, include_self: bool) -> Tensor:
    if not include_self:
        x = tf.tensor_scatter_nd_update(x, places, tf.zeros_like(source) + neutral(reduce))
    name = {"sum": "add", "amax": "max", "amin": "min"}[reduce]
    return getattr(tf, f"tensor_scatter_nd_{name}")(x, places, source)


def index_fill(x: Tensor, index: Tensor, axis: int, value: float) -> Tensor:
    source = tf.constant(value, x.dtype, unflattened(x.shape, axis, index.shape))
    return tf.tensor_scatter_nd_update(x, slice_positions(index, axis, source), source)


def flat_mask(mask: Tensor, x: Tensor) -> Tensor:
    return tf.reshape(tf.broadcast_to(mask, x.shape), [-1])


def narrow(x: Tensor, axis: int, start: int, length: int) -> Tensor:
    first = unflattened([0] * len(x.shape), axis, [start + x.shape[axis] if start < 0 else start])
    return tf.slice(x, first, unflattened(x.shape, axis, [length]))


def slice_scatter(x: Tensor, source: Tensor, axis: int, bounds: Ints) -> Tensor:
    begin, end, strides = [
        unflattened(whole, axis, [bound])
        for whole, bound in zip(([0] * len(x.shape), x.shape, [1] * len(x.shape)), bounds)
    ]
    return tf.raw_ops.TensorStridedSliceUpdate(
        input=x, begin=begin, end=end, strides=strides, value=source
    )


def select_scatter(x: Tensor, source: Tensor, axis: int, index: int) -> Tensor:
    index %= x.shape[axis]
    return slice_scatter(x, tf.expand_dims(source, axis), axis, [index, index + 1, 1])


def topk(x: Tensor, k: int, axis: int, largest: bool) -> Tensor:
    rows = tnp.moveaxis(x, axis, -1)
    y = tf.math.top_k(rows, k).values if largest else -tf.math.top_k(-rows, k).values
    return tnp.moveaxis(y, -1, axis)


def kthvalue(x: Tensor, k: int, axis: int, keepdim: bool) -> Tensor:
    y = tf.raw_ops.NthElement(input=tnp.moveaxis(x, axis, -1), n=k - 1)
    return tf.expand_dims(y, axis) if keepdim else y


def diagonal_scatter(x: Tensor, source: Tensor, offset: int, axes: list[int]) -> Tensor:
    y = tf.linalg.set_diag(tnp.moveaxis(x, axes, [-2, -1]), source, k=offset)
    return tnp.moveaxis(y, [-2, -1], axes)


def block_diag(blocks: list[Tensor]) -> Tensor:
    operators = [tf.linalg.LinearOperatorFullMatrix(tnp.atleast_2d(x)) for x in blocks]
    return tf.linalg.LinearOperatorBlockDiag(operators).to_dense()


def solve(function: Tensor, a: Tensor, b: Tensor, left: bool, **options: bool) -> Tensor:
    if left:
        return function(a, b, **options)
    return tf.linalg.adjoint(function(a, tf.linalg.adjoint(b), adjoint=True, **options))


_SLICES = "{0}, slice_positions({1}, {dim}, {2})"
_PAIRS = "{0}, tf.stack([{1}, {2}], axis=-1)"

DERIVED = {
    "direction": Derived(lambda given: "DESCENDING" if given["descending"] else "ASCENDING"),
}

OPS: dict[str, Template] = {
    "gather": "tf.gather_nd({0}, positions({1}, {dim}))",
    "index_select": "tf.gather({0}, {1}, axis={dim})",
    "scatter": "tf.tensor_scatter_nd_update({0}, positions({1}, {dim}), {2})",
    "scatter_add": "tf.tensor_scatter_nd_add({0}, positions({1}, {dim}), {2})",
    "index_add": f"tf.tensor_scatter_nd_add({_SLICES}, {{alpha}} * {{2}})",
    "put": accumulating(
        "put(tf.tensor_scatter_nd_add, {0}, {1}, {2})",
        "put(tf.tensor_scatter_nd_update, {0}, {1}, {2})",
    ),
    "masked_select": "tf.boolean_mask(tf.reshape({0}, [-1]), flat_mask({1}, {0}))",
    "take": "tf.gather(tf.reshape({0}, [-1]), {1})",
    "index": f"tf.gather_nd({_PAIRS})",
    "index_put": accumulating(
        f"tf.tensor_scatter_nd_add({_PAIRS}, {{3}})",
        f"tf.tensor_scatter_nd_update({_PAIRS}, {{3}})",
    ),
    "index_copy": f"tf.tensor_scatter_nd_update({_SLICES}, {{2}})",
    "index_reduce": f"reduce_at({_SLICES}, {{2}}, {{reduce}}, {{include_self}})",
    "scatter_reduce": "reduce_at({0}, positions({1}, {dim}), {2}, {reduce}, {include_self})",
    "index_fill": "index_fill({0}, {1}, {dim}, {value})",
    "narrow": "narrow({0}, {dim}, {start}, {length})",
    "select_scatter": "select_scatter({0}, {1}, {dim}, {index})",
    "slice_scatter": "slice_scatter({0}, {1}, {dim}, [{start}, {end}, {step}])",
    "diagonal_scatter": "diagonal_scatter({0}, {1}, {offset}, [{dim1}, {dim2}])",
    "sort": "tf.sort({0}, {dim}, {direction})",
    "topk": "topk({0}, {k}, {dim}, {largest})",
    "kthvalue": "kthvalue({0}, {k}, {dim}, {keepdim})",
    **{op: f"tf.reduce_{op}({{0}}, axis={{dim}}, keepdims={{keepdim}})" for op in ("max", "min")},
    "bmm": "tf.linalg.matmul({0}, {1})",
    "mv": "tf.linalg.matvec({0}, {1})",
    **{op: f"tnp.{op}({{0}}, {{1}})" for op in ("dot", "kron", "vdot", "inner")},
    "vander": "tnp.vander({0}, {N}, increasing=True)",
    "legacy_vander": "tnp.vander({0}, {N}, increasing={increasing})",
    **{op: f"tnp.{op}({{0}}, {{offset}})" for op in ("diag", "diagflat")},
    "block_diag": "block_diag({operands})",
    "einsum": "tf.einsum({equation}, *{operands})",
    "tensordot": "tf.tensordot({0}, {1}, [{dims_a}, {dims_b}])",
    "cross": "tnp.cross({0}, {1}, axis={dim})",
    "diag_embed": "tnp.moveaxis(tf.linalg.diag({0}, k={offset}), [-2, -1], [{dim1}, {dim2}])",
    "matrix_norm": "tf.math.real(tf.norm({0}, {matrix_ord}, axis=[-2, -1], keepdims={keepdim}))",
    **{op: f"tf.linalg.{op}({{0}})" for op in ("trace", "det", "inv")},
    "slogdet": "tf.math.real(tf.linalg.slogdet({0})[1])",
    "matrix_exp": "tf.linalg.expm({0})",
    "solve": "solve(tf.linalg.solve, {0}, {1}, {left})",
    "solve_triangular": "solve(tf.linalg.triangular_solve, {0}, {1}, {left}, lower=not {upper})",
    "cholesky_solve": Either(
        lambda call: call.attributes["upper"],
        "tf.linalg.cholesky_solve(tf.linalg.adjoint({1}), {0})",
        "tf.linalg.cholesky_solve({1}, {0})",
    ),
}

LIMITS = [
    NO_AVERAGING_SCATTER,
    Limit(
        ("index_reduce", "scatter_reduce"),
        lambda _, given: given["reduce"] == "prod",
        "a scatter that multiplies",
    ),
    Limit(
        ("diagonal_scatter",),
        lambda operands, given: given["offset"] and not operands[1].shape[-1],
        "a diagonal outside the matrix",
    ),
    Limit(("solve_triangular",), lambda _, given: given["unitriangular"], "a unit diagonal"),
    Limit(("vander",), lambda operands, _: len(operands[0].shape) > 1, "vander of a batch"),
]
