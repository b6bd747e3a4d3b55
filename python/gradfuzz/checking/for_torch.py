"""`check` for PyTorch."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from ..case import DTYPE_NAMES
from .framework import Data, TapeFramework, Tensor, Tensors
from .torch_precision import full_precision


def _may_overlap(tensor: Tensor) -> bool:
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * max(size - 1, 0)
    return False


def _is_once_differentiable(gradients: Tensors) -> bool:
    """The decorator leaves a node that raises, but `grad` passes it by and gives zeros."""
    waiting = [gradient.grad_fn for gradient in gradients if gradient is not None]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        if node.name() == "torch::autograd::Error":
            return True
        seen.add(node)
        waiting.extend(following for following, _ in node.next_functions)
    return False


class Torch(TapeFramework):
    def is_tensor(self, leaf: object) -> bool:
        return isinstance(leaf, torch.Tensor)

    def wants_gradient(self, tensor: Tensor) -> bool:
        return bool(tensor.requires_grad)

    @contextlib.contextmanager
    def scope(self, has_float64: bool) -> Iterator[None]:
        with torch.enable_grad(), full_precision():
            yield

    def read(self, tensor: Tensor) -> NDArray[np.float64]:
        return np.asarray(tensor.detach().to_dense().cpu().double().numpy(force=True))

    def make(self, data: Data, like: Tensor) -> Tensor:
        dtype = getattr(torch, DTYPE_NAMES[data.dtype])
        # Converted first, as the device may have no float64.
        return torch.from_numpy(data.elements).to(dtype, copy=True).to(like.device)

    def argument(self, tensor: Tensor, like: Tensor, dtype: str | None) -> Tensor:
        source = tensor.detach() if tensor is like else tensor
        kind = getattr(torch, DTYPE_NAMES[dtype]) if dtype else source.dtype
        if like.layout != torch.strided:
            if tensor is not like:
                raise TypeError("a sparse tensor cannot be differentiated here; pass its values")
            return source.to(kind, copy=True)
        # The elements of an expanded tensor have to move one by one.
        if _may_overlap(like):
            return source.to(kind, copy=True)
        copy = torch.empty_strided(like.shape, like.stride(), dtype=kind, device=like.device)
        return copy.copy_(source)

    def leaf(self, tensor: Tensor) -> Tensor:
        return tensor.requires_grad_()

    def submodules(self, module: Any) -> list[tuple[str, Any]]:
        return list(module.named_modules())[1:]

    def hook_output(self, module: Any, hook: Callable[[Any, Any, Any], Any]) -> Any:
        return module.register_forward_hook(hook)

    def grad(self, of: Tensors, wrt: Tensors, cotangents: Tensors, create_graph: bool) -> Tensors:
        # The graph is kept, as part of it may belong to a tensor that the function closes over.
        options: Any = {"retain_graph": True, "create_graph": create_graph, "allow_unused": True}
        gradients = list(torch.autograd.grad(of, wrt, cotangents, **options))
        if create_graph and _is_once_differentiable(gradients):
            raise NotImplementedError("a backward pass is marked once_differentiable")
        return gradients
