"""Linear algebra, ordering, and ops that move elements, as Paddle's own calls."""

from __future__ import annotations

import paddle

from ...adapter import Tensor
from ...op_table import Derived, Limit, Template


def as_strided(x: Tensor, size: list[int], stride: list[int], offset: int) -> Tensor:
    """Paddle's is a view of the storage, and its offset is in bytes."""
    offset *= paddle.core.size_of_dtype(x.dtype)
    return paddle.as_strided(x.flatten().clone(), size, stride, offset).clone()


_ALONG = "axis={dim}, keepdim={keepdim}"

OPS: dict[str, Template] = {
    **{op: f"paddle.{op}({{0}}, {{1}})" for op in ("bmm", "mv", "dot", "kron", "take")},
    "einsum": "paddle.einsum({equation}, *{operands})",
    "tensordot": "paddle.tensordot({0}, {1}, [{dims_a}, {dims_b}])",
    "cross": "paddle.cross({0}, {1}, axis={dim})",
    "trace": "paddle.trace({0})",
    "diag_embed": "paddle.diag_embed({0}, {offset}, {dim1}, {dim2})",
    "matrix_norm": "paddle.linalg.matrix_norm({0}, {matrix_ord}, keepdim={keepdim})",
    **{op: f"paddle.linalg.{op}({{0}})" for op in ("det", "inv", "matrix_exp")},
    "slogdet": "real_part(paddle.linalg.slogdet({0})[1])",
    "matrix_power": "paddle.linalg.matrix_power({0}, {n})",
    "solve": "paddle.linalg.solve({0}, {1}, left={left})",
    "solve_triangular": (
        "paddle.linalg.triangular_solve({0}, {1}, upper={upper}, unitriangular={unitriangular})"
    ),
    "cholesky_solve": "paddle.linalg.cholesky_solve({0}, {1}, upper={upper})",
    "cholesky_inverse": "paddle.linalg.cholesky_inverse({0}, upper={upper})",
    "sort": "paddle.sort({0}, axis={dim}, descending={descending})",
    "topk": "paddle.topk({0}, {k}, axis={dim}, largest={largest})[0]",
    "kthvalue": f"paddle.kthvalue({{0}}, {{k}}, {_ALONG})[0]",
    "median": f"paddle.median({{0}}, {_ALONG}, mode='min')[0]",
    **{op: f"paddle.{op}({{0}}, {_ALONG})" for op in ("max", "min")},
    "quantile": f"paddle.quantile({{0}}, {{q}}, {_ALONG})",
    "scatter_reduce": (
        "paddle.scatter_reduce({0}, {dim}, {1}, {2}, {reduce}, include_self={include_self})"
    ),
    "select_scatter": "paddle.select_scatter({0}, {1}, {dim}, {index})",
    "slice_scatter": (
        "paddle.slice_scatter({0}, {1}, [{dim} % {0}.ndim], [{start}], [{end}], [{step}])"
    ),
    "diagonal_scatter": "paddle.diagonal_scatter({0}, {1}, {offset}, {dim1}, {dim2})",
    "as_strided": "as_strided({0}, {size}, {stride}, {storage_offset})",
    "repeat_interleave": "paddle.repeat_interleave({0}, {repeats}, axis={dim})",
    # This can be the operand or a view of it.
    "rot90": "paddle.rot90({0}, {k}, {dims}).clone()",
    "diff": "paddle.diff({0}, {n}, axis={dim})",
    "narrow": "paddle.narrow({0}, {dim}, {start}, {length})",
    "movedim": "paddle.moveaxis({0}, {source}, {destination})",
}

_REDUCERS = {"sum": "add", "prod": "multiply"}

DERIVED = {
    "reducer": Derived(lambda given: _REDUCERS.get(given["reduce"], given["reduce"])),
}

LIMITS = [
    Limit(("solve_triangular",), lambda _, given: not given["left"], "a solve from the right"),
    Limit(("topk",), lambda _, given: given["k"] == 0, "a k of 0"),
]
