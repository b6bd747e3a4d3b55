"""PyTorch's complex numbers, Fourier transforms, decompositions and further products.

The functions here take the sign or the phase out of a factor, and reproducers copy them.
"""

from __future__ import annotations

import torch

from ...adapter import Tensor, Tensors
from ...op_table import Template
from ..spellings import fourier_transforms


def singular_terms(u: Tensor, s: Tensor, vh: Tensor) -> Tensors:
    """The singular values, and the product of each left singular vector with its right one."""
    count = s.shape[-1]
    return [s, u[..., :count].mT.unsqueeze(-1) * vh[..., :count, :].unsqueeze(-2)]


def hermitian_projectors(values: Tensor, vectors: Tensor) -> Tensors:
    """The eigenvalues, and the projection onto each eigenvector."""
    return [values, vectors.mT.unsqueeze(-1) * vectors.mH.unsqueeze(-2)]


def order_of(eigenvalues: Tensor) -> Tensor:
    return (eigenvalues.real + eigenvalues.imag / 2).argsort()


def in_order(eigenvalues: Tensor) -> Tensor:
    return eigenvalues.gather(-1, order_of(eigenvalues))


def projectors(values: Tensor, vectors: Tensor) -> Tensors:
    """The eigenvalues in a fixed order, and the projection onto each eigenvector."""
    vectors = vectors.gather(-1, order_of(values).unsqueeze(-2).expand_as(vectors))
    return [in_order(values), vectors.mT.unsqueeze(-1) * torch.linalg.inv(vectors).unsqueeze(-2)]


def with_positive_diagonal(q: Tensor, r: Tensor) -> Tensors:
    signs = r.detach().diagonal(0, -2, -1).real.sign()
    return [q * signs.unsqueeze(-2), r * signs.unsqueeze(-1)]


def with_rows_in_place(p: Tensor, lower: Tensor, upper: Tensor) -> Tensors:
    return [p @ lower, upper]


NAMES = {
    function.__name__: function
    for function in (
        singular_terms,
        hermitian_projectors,
        in_order,
        projectors,
        with_positive_diagonal,
        with_rows_in_place,
    )
}
_FRAMES = "{0}, {1}.shape[0], {hop_length}"

OPS: dict[str, Template] = {
    **{
        op: f"torch.{op}({{0}})"
        for op in (
            "real",
            "imag",
            "conj",
            "conj_physical",
            "resolve_conj",
            "resolve_neg",
            "angle",
            "logdet",
        )
    },
    **{op: f"torch.{op}({{0}}, {{1}})" for op in ("complex", "polar", "vdot", "inner")},
    "view_as_real": "torch.view_as_real({0}.resolve_conj())",
    **fourier_transforms("torch.fft", "dim", "dim"),
    "stft": (
        f"torch.stft({_FRAMES}, window={{1}}, center={{center}}, normalized={{normalized}}"
        f", onesided={{onesided}}, return_complex=True)"
    ),
    "istft": f"torch.istft({_FRAMES}, window={{1}}.real, normalized={{normalized}}, onesided=True)",
    "svd": "singular_terms(*torch.linalg.svd({0}, full_matrices={full_matrices}))",
    "eigh": "hermitian_projectors(*torch.linalg.eigh({0}, {triangle}))",
    "eigvalsh": "torch.linalg.eigvalsh({0}, {triangle})",
    "eig": "projectors(*torch.linalg.eig({0}))",
    "eigvals": "in_order(torch.linalg.eigvals({0}))",
    "qr": "with_positive_diagonal(*torch.linalg.qr({0}))",
    "lu": "with_rows_in_place(*torch.linalg.lu({0}))",
    "lu_unpack": "with_rows_in_place(*torch.lu_unpack(*torch.linalg.lu_factor({0})))",
    "lu_factor": "torch.linalg.lu_factor({0})[0]",
    **{op: f"torch.linalg.{op}({{0}})" for op in ("svdvals", "pinv", "cond")},
    # These two came with PyTorch 2.14.
    **(
        {"matrix_sqrth": "torch.linalg.matrix_sqrth({0})"}
        if hasattr(torch.linalg, "matrix_sqrth")
        else {}
    ),
    **(
        {"polar_decomposition": "torch.linalg.polar({0})"} if hasattr(torch.linalg, "polar") else {}
    ),
    "nuclear_norm": "torch.linalg.matrix_norm({0}, 'nuc')",
    "spectral_norm": "torch.linalg.matrix_norm({0}, {spectral_ord})",
    "lstsq": "torch.linalg.lstsq({0}, {1}).solution",
    "lu_solve": (
        "torch.linalg.lu_solve(*torch.linalg.lu_factor({0}), {1}, left={left}, adjoint={adjoint})"
    ),
    "triangular_solve": (
        "torch.triangular_solve({0}, {1}, {upper}, {transpose}, {unitriangular})[0]"
    ),
    "tensorinv": "torch.linalg.tensorinv({0}, 1)",
    **{op: f"torch.linalg.{op}({{0}}, {{1}})" for op in ("tensorsolve", "householder_product")},
    "ormqr": "torch.ormqr({0}, {1}, {2}, {left}, {transpose})",
    "vecdot": "torch.linalg.vecdot({0}, {1}, dim={dim})",
    "multi_dot": "torch.linalg.multi_dot({operands})",
    "vander": "torch.linalg.vander({0}, N={N})",
    "legacy_vander": "torch.vander({0}, {N}, {increasing})",
}
