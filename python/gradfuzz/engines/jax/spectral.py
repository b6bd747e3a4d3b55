"""JAX's complex numbers, Fourier transforms, decompositions and further products."""

from __future__ import annotations

import jax.numpy as jnp

from ...adapter import Tensor, Tensors
from ...op_table import Limit, Template
from ..spellings import fourier_transforms


def singular_terms(u: Tensor, s: Tensor, vh: Tensor) -> Tensors:
    """The singular values, and the product of each left singular vector with its right one."""
    count = s.shape[-1]
    return [s, u[..., :count].mT[..., None] * vh[..., :count, None, :]]


def hermitian_projectors(values: Tensor, vectors: Tensor) -> Tensors:
    """The eigenvalues, and the projection onto each eigenvector."""
    return [values, vectors.mT[..., None] * vectors.mT.conj()[..., None, :]]


def in_order(eigenvalues: Tensor) -> Tensor:
    order = jnp.argsort(eigenvalues.real + eigenvalues.imag / 2)
    return jnp.take_along_axis(eigenvalues, order, -1)


def with_positive_diagonal(q: Tensor, r: Tensor) -> Tensors:
    signs = jnp.sign(jnp.diagonal(r, 0, -2, -1).real)
    return [q * signs[..., None, :], r * signs[..., None]]


OPS: dict[str, Template] = {
    **{op: f"jnp.{op}({{0}})" for op in ("real", "imag", "conj", "angle")},
    "sgn": "jnp.sign({0})",
    "complex": "lax.complex(*jnp.broadcast_arrays({0}, {1}))",
    **fourier_transforms("jnp.fft", "axis", "axes", "hfft ihfft", ""),
    **fourier_transforms("jnp.fft", "axis", "axes", "fft ifft rfft irfft"),
    "svd": "singular_terms(*jnp.linalg.svd({0}, full_matrices={full_matrices}))",
    "eigh": "hermitian_projectors(*jnp.linalg.eigh({0}, {triangle}))",
    "eigvalsh": "jnp.linalg.eigvalsh({0}, {triangle})",
    "eigvals": "in_order(jnp.linalg.eigvals({0}))",
    "qr": "with_positive_diagonal(*jnp.linalg.qr({0}))",
    "lu": "linalg.lu({0}, permute_l=True)",
    "lu_factor": "linalg.lu_factor({0})[0]",
    **{op: f"jnp.linalg.{op}({{0}})" for op in ("svdvals", "pinv", "cond")},
    "polar_decomposition": "linalg.polar({0}, method='svd')",
    "nuclear_norm": "jnp.linalg.matrix_norm({0}, ord='nuc')",
    "spectral_norm": "jnp.linalg.matrix_norm({0}, ord={spectral_ord})",
    "lstsq": "jnp.linalg.lstsq({0}, {1})[0]",
    "lu_solve": "linalg.lu_solve(linalg.lu_factor({0}), {1}, trans=2 * {adjoint})",
    "triangular_solve": (
        "linalg.solve_triangular({1}, {0}, int({transpose}), lower=not {upper}"
        ", unit_diagonal={unitriangular})"
    ),
    "tensorinv": "jnp.linalg.tensorinv({0}, 1)",
    "tensorsolve": "jnp.linalg.tensorsolve({0}, {1})",
    **{op: f"jnp.{op}({{0}}, {{1}})" for op in ("vdot", "inner")},
    "vecdot": "jnp.vecdot({0}, {1}, axis={dim})",
    "multi_dot": "jnp.linalg.multi_dot({operands})",
    "vander": "jnp.vander({0}, {N}, increasing=True)",
    "legacy_vander": "jnp.vander({0}, {N}, increasing={increasing})",
}

LIMITS = [
    Limit(
        ("lstsq", "lu", "polar_decomposition"),
        lambda operands, _: operands[0].ndim > 2,
        "this for a batch",
    ),
    Limit(("vander",), lambda operands, _: operands[0].ndim > 1, "vander of a batch"),
    Limit(("lu_solve",), lambda _, attributes: not attributes["left"], "lu_solve from the right"),
    Limit(("gradient",), lambda _, attributes: attributes["edge_order"] > 1, "edges of order 2"),
    Limit(
        ("segment_reduce",),
        lambda _, attributes: attributes["reduce"] == "mean",
        "a mean of segments",
    ),
]
