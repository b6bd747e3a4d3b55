"""Paddle's sparse tensors and sparse gradients, in the dynamic graph."""

from __future__ import annotations

import paddle

from ...adapter import Tensor
from ...op_table import Limit, Template


def sparse_matrix(
    values: Tensor, rows: Tensor, columns: Tensor, size: list[int], layout: str
) -> Tensor:
    """The constructor sets `stop_gradient` on the values themselves."""
    places = paddle.stack([rows, columns])
    matrix = paddle.sparse.sparse_coo_tensor(
        places, values, size, stop_gradient=values.stop_gradient
    )
    if layout == "coo":
        return matrix
    return matrix.coalesce().to_sparse_csr() if layout == "csr" else matrix.coalesce()


OPS: dict[str, Template] = {
    "sparse_embedding": "F.embedding({1}, {0}, sparse=True)",
    # Its only kernels are for CUDA.
    "sparse_mm": (
        "paddle.sparse.matmul(sparse_matrix({0}, {1}, {2}, [{size}, {3}.shape[0]], {layout}), {3})"
    ),
    "to_sparse": "{0}.to_sparse_coo({0}.ndim).to_dense()",
}

LIMITS = [Limit(("to_sparse",), lambda operands, _: operands[0].ndim == 0, "a 0-d sparse tensor")]
