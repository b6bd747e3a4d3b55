"""TensorFlow's decompositions. The functions here take the sign or the phase out of a factor."""

from __future__ import annotations

import tensorflow as tf

from ...adapter import Tensor, Tensors
from ...op_table import Either, Limit, Template


def column_products(left: Tensor, right: Tensor) -> Tensor:
    """The product of each column of one matrix with the adjoint of that column of the other."""
    return tf.linalg.matrix_transpose(left)[..., None] * tf.linalg.adjoint(right)[..., None, :]


def singular_terms(s: Tensor, u: Tensor, v: Tensor) -> Tensors:
    """The singular values, and the product of each left singular vector with its right one."""
    count = s.shape[-1]
    return [s, column_products(u[..., :count], v[..., :count])]


def hermitian_projectors(values: Tensor, vectors: Tensor) -> Tensors:
    """The eigenvalues, and the projection onto each eigenvector."""
    return [tf.math.real(values), column_products(vectors, vectors)]


def in_order(rows: Tensor, eigenvalues: Tensor) -> Tensor:
    """It has a row for each eigenvalue."""
    keys = tf.stop_gradient(eigenvalues)
    order = tf.argsort(tf.math.real(keys) + tf.math.imag(keys) / 2)
    return tf.gather(rows, order, batch_dims=len(order.shape) - 1)


def projectors(values: Tensor, vectors: Tensor) -> Tensors:
    """The eigenvalues in a fixed order, and the projection onto each eigenvector."""
    terms = column_products(vectors, tf.linalg.adjoint(tf.linalg.inv(vectors)))
    return [in_order(values, values), in_order(terms, values)]


def with_positive_diagonal(q: Tensor, r: Tensor) -> Tensors:
    diagonal = tf.math.real(tf.linalg.diag_part(tf.stop_gradient(r)))
    signs = tf.cast(tf.sign(diagonal), r.dtype)
    return [q * signs[..., None, :], r * signs[..., None]]


# Of a complex matrix, TensorFlow gives norms and Hermitian eigenvalues in its complex type.
OPS: dict[str, Template] = {
    "svd": "singular_terms(*tf.linalg.svd({0}, full_matrices={full_matrices}))",
    "svdvals": "tf.linalg.svd({0}, compute_uv=False)",
    "eigh": "hermitian_projectors(*tf.linalg.eigh({0}))",
    "eigvalsh": "tf.math.real(tf.linalg.eigvalsh({0}))",
    "eig": "projectors(*tf.linalg.eig({0}))",
    "eigvals": "in_order(*[tf.linalg.eigvals({0})] * 2)",
    "qr": "with_positive_diagonal(*tf.linalg.qr({0}))",
    "pinv": "tf.linalg.pinv({0})",
    "matrix_sqrth": "tf.linalg.sqrtm({0})",
    "spectral_norm": "tf.math.real(tf.norm({0}, 2, axis=[-2, -1]))",
    "cond": "tf.linalg.LinearOperatorFullMatrix({0}).cond()",
    "lstsq": "tf.linalg.lstsq({0}, {1})",
    "triangular_solve": Either(
        lambda call: call.attributes["transpose"],
        "tf.linalg.triangular_solve(tf.math.conj({1}), {0}, lower=not {upper}, adjoint=True)",
        "tf.linalg.triangular_solve({1}, {0}, lower=not {upper})",
    ),
}

LIMITS = [
    Limit(("pinv",), lambda operands, _: operands[0].dtype.is_complex, "a complex pseudoinverse"),
    Limit(("spectral_norm",), lambda _, given: given["smallest"], "the norm of order -2"),
    Limit(("triangular_solve",), lambda _, given: given["unitriangular"], "a unit diagonal"),
]
