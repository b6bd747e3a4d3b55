"""MLX's complex numbers, Fourier transforms and decompositions.

The functions here take the sign or the phase out of a factor, and reproducers copy them.
"""

from __future__ import annotations

import mlx.core as mx

from ...adapter import Tensor, Tensors
from ...op_table import Derived, Limit, Template
from ..spellings import fourier_transforms


def singular_terms(u: Tensor, s: Tensor, vh: Tensor) -> Tensors:
    """The singular values, and the product of each left singular vector with its right one."""
    count = s.shape[-1]
    return [s, u[..., :count].mT[..., None] * vh[..., :count, None, :]]


def hermitian_projectors(values: Tensor, vectors: Tensor) -> Tensors:
    """The eigenvalues, and the projection onto each eigenvector."""
    return [values, vectors.mT[..., None] * vectors.mT.conj()[..., None, :]]


def in_order(eigenvalues: Tensor) -> Tensor:
    order = mx.stop_gradient(mx.argsort(eigenvalues.real + eigenvalues.imag / 2))
    return mx.take_along_axis(eigenvalues, order, -1)


def with_positive_diagonal(q: Tensor, r: Tensor) -> Tensors:
    signs = mx.sign(mx.diagonal(r, 0, -2, -1).real)
    return [q * signs[..., None, :], r * signs[..., None]]


def with_rows_in_place(rows: Tensor, lower: Tensor, upper: Tensor) -> Tensors:
    return [mx.take_along_axis(lower, mx.stop_gradient(rows)[..., None], -2), upper]


_FRAMES = "{0}, {1}.shape[0], {hop_length}, norm={frame_norm}"
_TRANSFORMS: dict[str, Template] = {
    **fourier_transforms("mx.fft", "axis", "axes", "fft ifft rfft irfft"),
    "stft": f"mx.fft.stft({_FRAMES}, window={{1}}, center={{center}}, onesided={{onesided}})",
    "istft": f"mx.fft.istft({_FRAMES}, window={{1}}.real)",
}

OPS: dict[str, Template] = {
    **{op: f"mx.{op}({{0}})" for op in ("real", "imag", "conj")},
    "sgn": "mx.sign({0})",
    "view_as_real": "mx.view({0}[..., None], mx.float32)",
    "view_as_complex": "mx.view({0}, mx.complex64)[..., 0]",
    **_TRANSFORMS,
    "svd": "singular_terms(*mx.linalg.svd({0}))",
    "svdvals": "mx.linalg.svd({0}, compute_uv=False)",
    "eigh": "hermitian_projectors(*mx.linalg.eigh({0}, {triangle}))",
    "eigvalsh": "mx.linalg.eigvalsh({0}, {triangle})",
    "eigvals": "in_order(mx.linalg.eigvals({0}))",
    "qr": "with_positive_diagonal(*mx.linalg.qr({0}))",
    "lu": "with_rows_in_place(*mx.linalg.lu({0}))",
    "lu_factor": "mx.linalg.lu_factor({0})[0]",
    "pinv": "mx.linalg.pinv({0})",
    "nuclear_norm": "mx.linalg.norm({0}, 'nuc', axis=[-2, -1])",
    "spectral_norm": "mx.linalg.norm({0}, {spectral_ord}, axis=[-2, -1])",
}

DERIVED = {"frame_norm": Derived(lambda given: "ortho" if given["normalized"] else "backward")}

LIMITS = [
    Limit(
        ["view_as_complex", "eigvals", *[op for op in _TRANSFORMS if not op.endswith("shift")]],
        lambda operands, _: operands[0].dtype not in (mx.float32, mx.complex64),
        "complex numbers in any precision but single",
    ),
]
