"""Paddle's decompositions and further products, and its complex and random ops."""

from __future__ import annotations

import paddle

from ...adapter import Tensor, Tensors
from ...op_table import Limit, Template
from ..spellings import fourier_transforms


def real_part(x: Tensor) -> Tensor:
    return paddle.real(x) if paddle.is_complex(x) else x


def flipped(x: Tensor) -> Tensor:
    return x.transpose([*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])


def singular_terms(u: Tensor, s: Tensor, vh: Tensor) -> Tensors:
    """The singular values, and the product of each left singular vector with its right one."""
    count = s.shape[-1]
    return [s, flipped(u[..., :count]).unsqueeze(-1) * vh[..., :count, :].unsqueeze(-2)]


def hermitian_projectors(values: Tensor, vectors: Tensor) -> Tensors:
    """The eigenvalues, and the projection onto each eigenvector."""
    rows = flipped(vectors)
    return [values, rows.unsqueeze(-1) * rows.conj().unsqueeze(-2)]


def projectors(values: Tensor, vectors: Tensor) -> Tensors:
    """The eigenvalues in a fixed order, and the projection onto each eigenvector."""
    order = paddle.argsort(values.real() + values.imag() / 2)
    # Paddle cannot gather complex numbers, so a permutation matrix orders them.
    permutation = paddle.nn.functional.one_hot(order, order.shape[-1]).astype(values.dtype)
    vectors = vectors @ flipped(permutation)
    terms = flipped(vectors).unsqueeze(-1) * paddle.linalg.inv(vectors).unsqueeze(-2)
    return [(permutation @ values.unsqueeze(-1)).squeeze(-1), terms]


def with_positive_diagonal(q: Tensor, r: Tensor) -> Tensors:
    diagonal = paddle.diagonal(r.detach(), 0, -2, -1)
    signs = real_part(diagonal).sign().astype(r.dtype)
    return [q * signs.unsqueeze(-2), r * signs.unsqueeze(-1)]


def with_rows_in_place(p: Tensor, lower: Tensor, upper: Tensor) -> Tensors:
    return [p @ lower, upper]


OPS: dict[str, Template] = {
    "svd": "singular_terms(*paddle.linalg.svd({0}, full_matrices={full_matrices}))",
    "eigh": "hermitian_projectors(*paddle.linalg.eigh({0}, {triangle}))",
    "eigvalsh": "paddle.linalg.eigvalsh({0}, {triangle})",
    "qr": "with_positive_diagonal(*paddle.linalg.qr({0}))",
    "lu_unpack": "with_rows_in_place(*paddle.linalg.lu_unpack(*paddle.linalg.lu({0})))",
    "lu_factor": "paddle.linalg.lu({0})[0]",
    **{op: f"paddle.linalg.{op}({{0}})" for op in ("svdvals", "pinv", "cond")},
    "nuclear_norm": "paddle.linalg.matrix_norm({0}, 'nuc')",
    "spectral_norm": "paddle.linalg.matrix_norm({0}, {spectral_ord})",
    "triangular_solve": (
        "paddle.linalg.triangular_solve({1}, {0}, {upper}, {transpose}, {unitriangular})"
    ),
    "householder_product": "paddle.linalg.householder_product({0}, {1})",
    "ormqr": "paddle.linalg.ormqr({0}, {1}, {2}, {left}, {transpose})",
    "inner": "paddle.inner({0}, {1})",
    "vecdot": "paddle.linalg.vecdot({0}, {1}, axis={dim})",
    "multi_dot": "paddle.linalg.multi_dot({operands})",
    "vander": "paddle.vander({0}, {N}, increasing=True)",
    "legacy_vander": "paddle.vander({0}, {N}, increasing={increasing})",
}

# The static graph's adapter has no complex types, and runs all queries of a case in one go.
DYNAMIC_OPS: dict[str, Template] = {
    **{op: f"paddle.{op}({{0}})" for op in ("imag", "conj", "angle", "sgn")},
    "real": "real_part({0})",
    **{op: f"paddle.{op}({{0}}, {{1}})" for op in ("complex", "polar", "masked_select")},
    "view_as_real": "paddle.as_real({0})",
    "view_as_complex": "paddle.as_complex({0}.contiguous())",
    **fourier_transforms("paddle.fft", "axis", "axes"),
    "stft": (
        "paddle.signal.stft({0}, {1}.shape[0], {hop_length}, window={1}, center={center}"
        ", normalized={normalized}, onesided={onesided})"
    ),
    "istft": (
        "paddle.signal.istft({0}, {1}.shape[0], {hop_length}, window={1}.real()"
        ", normalized={normalized})"
    ),
    "eig": "projectors(*paddle.linalg.eig({0}))",
    **{
        op: f"F.{op}({{0}}, {{p}}, training=True)"
        for op in ("dropout", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")
    },
    "rrelu": "F.rrelu({0}, {lower}, {upper}, training=True)",
}

LIMITS = [
    Limit(("vander",), lambda operands, _: operands[0].ndim > 1, "vander of a batch"),
    Limit(
        ("ormqr",),
        lambda operands, _: operands[0].shape[0] > operands[0].shape[1],
        "the whole orthogonal factor of a tall matrix",
    ),
    Limit(
        ("split_with_sizes",),
        lambda operands, given: len(given["sizes"]) > operands[0].shape[given["dim"]],
        "more pieces than elements",
    ),
    Limit(("rrelu",), lambda _, attributes: attributes["upper"] > 1, "a slope above 1 in rrelu"),
]
