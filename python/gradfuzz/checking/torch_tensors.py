"""PyTorch's tensors of each layout, to and from the vectors that the core works on."""

from __future__ import annotations

import contextlib
from typing import Any, ContextManager

import numpy as np
import torch
from numpy.typing import NDArray

from ..case import DTYPE_NAMES
from .arithmetic import Arithmetic, Vector
from .framework import Tensor

_COMPLEX = {"f16": "complex32", "f32": "complex64", "f64": "complex128"}
# What lies between and after a cotangent's elements, for a kernel that takes them to be packed.
_FILLING = 3


class TorchArithmetic(Arithmetic):
    library = torch

    def __init__(self, device: Any) -> None:
        self.device = device
        self.is_on_host = device.type == "cpu"

    def scope(self) -> ContextManager[object]:
        return contextlib.nullcontext()

    def upload(self, elements: NDArray[Any]) -> Vector:
        return torch.from_numpy(elements).to(self.device)

    def download(self, vector: Vector) -> NDArray[np.float64]:
        return np.asarray(vector.cpu().numpy())

    def cast(self, vector: Vector, dtype: str) -> Vector:
        return vector.to(getattr(torch, DTYPE_NAMES[dtype]))

    def uniform(self, size: int, seed: int) -> Vector:
        generator = torch.Generator(self.device).manual_seed(seed)
        return torch.rand(size, generator=generator, dtype=torch.float64, device=self.device)

    def add(self, size: int, a: Vector, b: Vector, factor: float) -> Vector:
        return torch.add(a, b, alpha=factor)


def type_like(like: Tensor, dtype: str | None) -> Any:
    if dtype is None:
        return like.dtype
    return getattr(torch, _COMPLEX[dtype] if like.is_complex() else DTYPE_NAMES[dtype])


def as_pairs(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def as_numbers(pairs: Tensor, like: Tensor) -> Tensor:
    return torch.complex(pairs[..., 0], pairs[..., 1]) if like.is_complex() else pairs


def _values(sparse: Tensor) -> Tensor:
    return (sparse.coalesce() if sparse.is_sparse else sparse).values()


def _with_values(like: Tensor, values: Tensor) -> Tensor:
    if like.is_sparse:
        sparse = torch.sparse_coo_tensor(
            like.coalesce().indices(), values, like.shape, check_invariants=False
        )
        return sparse.coalesce()
    by_rows = like.layout in (torch.sparse_csr, torch.sparse_bsr)
    starts = like.crow_indices() if by_rows else like.ccol_indices()
    others = like.col_indices() if by_rows else like.row_indices()
    return torch.sparse_compressed_tensor(
        starts, others, values, like.shape, layout=like.layout, check_invariants=False
    )


def stored_shape(tensor: Tensor) -> tuple[int, ...]:
    return tuple((tensor if tensor.layout == torch.strided else _values(tensor.detach())).shape)


def stored_values(tensor: Tensor, like: Tensor) -> Tensor:
    """The elements that `like` stores, of a tensor that may store others."""
    dense = tensor.to_dense()
    if like.layout == torch.strided:
        return dense
    values = _values(like)
    counted = torch.arange(1, values.numel() + 1, device=like.device).view(values.shape)
    numbers = _with_values(like, counted).to_dense().flatten()
    stored = numbers > 0
    return dense.flatten()[stored][numbers[stored].argsort()].view(values.shape)


def _may_overlap(tensor: Tensor) -> bool:
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * max(size - 1, 0)
    return False


def _stored(tensor: Tensor) -> int:
    # PyTorch 1.13 has only the typed storage.
    storage = getattr(tensor, "untyped_storage", tensor.storage)()
    return int(storage.nbytes() // tensor.element_size())


def _is_worth_copying(view: Tensor) -> bool:
    """Its whole storage, which keeps its alignment and what `as_strided` can reach."""
    return bool(_stored(view) <= max(4 * view.numel(), 1 << 16))


def copy_like(values: Tensor, like: Tensor, dtype: str | None) -> Tensor:
    """With the strides of `like`, unless its elements overlap, as they have to move one by one."""
    kind = type_like(like, dtype)
    if like.layout != torch.strided:
        return _with_values(like, values.to(kind, copy=True).to(like.device))
    if values.device != like.device:
        # Converted first, as the device may have no float64.
        values = values.to(kind).to(like.device)
    if like.storage_offset() and not _may_overlap(like) and _is_worth_copying(like):
        whole = like.detach().as_strided((_stored(like),), (1,), 0).to(kind, copy=True)
        copy = whole.as_strided(like.shape, like.stride(), like.storage_offset()).detach()
    elif like.is_contiguous() or _may_overlap(like):
        copy = torch.empty(like.shape, dtype=kind, device=like.device)
    else:
        extent = 1 + sum((size - 1) * stride for size, stride in zip(like.shape, like.stride()))
        storage = torch.zeros(extent, dtype=kind, device=like.device)
        copy = storage.as_strided(like.shape, like.stride()).detach()
    return (copy.conj().detach() if like.is_conj() else copy).copy_(values)


def laid_out(cotangent: Tensor, layout: str) -> Tensor:
    """Its storage is never smaller than a packed one, so that a wrong kernel does not crash."""
    if cotangent.dim() == 0 or cotangent.numel() == 0:
        return cotangent
    *leading, last = cotangent.shape
    if layout == "transposed":
        backwards = list(reversed(range(cotangent.dim())))
        return cotangent.permute(backwards).contiguous().permute(backwards)
    if layout == "sliced":
        return cotangent.new_full((*leading, 2 * last), _FILLING)[..., ::2].copy_(cotangent)
    if layout == "padded":
        return cotangent.new_full((*leading, last + 3), _FILLING)[..., 1:-2].copy_(cotangent)
    first = {
        "broadcast": (slice(1),) * cotangent.dim(),
        "broadcast-first": (slice(1),),
        "broadcast-last": (..., slice(1)),
    }[layout]
    kept = cotangent[first]
    storage = cotangent.new_full((cotangent.numel(),), _FILLING)
    return storage[: kept.numel()].view(kept.shape).copy_(kept).expand(cotangent.shape)
