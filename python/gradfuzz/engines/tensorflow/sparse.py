"""TensorFlow's sparse tensors and segments. The functions here make them from dense operands."""

from __future__ import annotations

import tensorflow as tf

from ...adapter import Tensor
from ...op_table import Either, Limit, Template
from ..shapes import Ints


def sparse_matrix(values: Tensor, rows: Tensor, columns: Tensor, size: Ints, layout: str) -> Tensor:
    matrix = tf.SparseTensor(tf.stack([rows, columns], axis=1), values, size)
    return matrix if layout == "coo" else tf.sparse.reorder(matrix)


def sampled_addmm(operands: list[Tensor], beta: float, alpha: float) -> Tensor:
    x, pattern, left, right = operands
    places = tf.where(pattern > 0)
    _, values, _ = tf.sparse.sampled_addmm(
        places, tf.gather_nd(x, places), x.shape, left, right, beta, alpha, x.dtype
    )
    return tf.sparse.to_dense(tf.SparseTensor(places, values, x.shape))


def owners(lengths: Ints) -> list[int]:
    """The segment that each row belongs to."""
    return [segment for segment, length in enumerate(lengths) for _ in range(length)]


def segments(x: Tensor, reduce: str, lengths: Ints) -> Tensor:
    y = getattr(tf.math, f"segment_{reduce}")(x, owners(lengths))
    return tf.ensure_shape(y, [len(lengths), *x.shape[1:]])


def sparse_bags(weight: Tensor, indices: Tensor, mode: str) -> Tensor:
    bags, size = indices.shape
    ids = tf.constant(owners([size] * bags), tf.int32)
    reduce = getattr(tf.sparse, f"segment_{mode}")
    return reduce(weight, tf.reshape(indices, [-1]), ids, bags, sparse_gradient=True)


OPS: dict[str, Template] = {
    "sparse_embedding": "tf.gather({0}, {1})",
    "sparse_embedding_bag": Either(
        lambda call: call.operands[2] is None,
        "sparse_bags({0}, {1}, {mode})",
        "embedding_bag({0}, {1}, {2}, {mode})",
    ),
    "sparse_mm": (
        "tf.sparse.sparse_dense_matmul("
        "sparse_matrix({0}, {1}, {2}, [{size}, {3}.shape[0]], {layout}), {3})"
    ),
    "sparse_sampled_addmm": "sampled_addmm({operands}, {beta}, {alpha})",
    "to_sparse": "tf.ensure_shape(tf.sparse.to_dense(tf.sparse.from_dense({0})), {0}.shape)",
    "segment_reduce": "segments({0}, {reduce}, {lengths})",
}

LIMITS = [
    Limit(("sparse_mm",), lambda _, given: given["layout"] == "csr", "CSR in tf.sparse"),
    Limit(("to_sparse",), lambda operands, _: not len(operands[0].shape), "a 0-d sparse tensor"),
]
