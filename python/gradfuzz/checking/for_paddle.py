"""`check` for Paddle's dynamic graph."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import numpy as np
import paddle
from numpy.typing import NDArray

from ..case import DTYPE_NAMES
from .framework import Data, TapeFramework, Tensor, Tensors


def _turn_off_tf32(undo: contextlib.ExitStack) -> None:
    """Which switches and flags there are depends on the version and the build."""
    core = paddle.framework.core
    for library in ("cublas", "cudnn"):
        if hasattr(core, f"set_{library}_switch"):
            switch = getattr(core, f"set_{library}_switch")
            undo.callback(switch, getattr(core, f"get_{library}_switch")())
            switch(False)
        flag = f"FLAGS_{library}_allow_tf32"
        with contextlib.suppress(ValueError):
            undo.callback(paddle.set_flags, paddle.get_flags(flag))
            paddle.set_flags({flag: False})


def _type_of(dtype: str, like: Tensor) -> str:
    if like.is_complex():
        return "complex128" if dtype == "f64" else "complex64"
    return DTYPE_NAMES[dtype]


class Paddle(TapeFramework):
    name = "paddle"

    def is_tensor(self, leaf: object) -> bool:
        return isinstance(leaf, paddle.Tensor)

    def wants_gradient(self, tensor: Tensor) -> bool:
        return not tensor.stop_gradient

    @contextlib.contextmanager
    def scope(self, has_float64: bool) -> Iterator[None]:
        with paddle.set_grad_enabled(True), contextlib.ExitStack() as undo:
            _turn_off_tf32(undo)
            yield

    def read(self, tensor: Tensor) -> NDArray[np.float64]:
        real = paddle.as_real(tensor.detach()) if tensor.is_complex() else tensor.detach()
        return np.asarray(real.astype("float64").numpy())

    def make(self, data: Data, like: Tensor) -> Tensor:
        doubles = paddle.to_tensor(data.elements, dtype="float64", place=like.place)
        numbers = paddle.as_complex(doubles) if like.is_complex() else doubles
        return numbers.astype(_type_of(data.dtype, like))

    def argument(self, tensor: Tensor, like: Tensor, dtype: str | None) -> Tensor:
        if tensor is not like:
            return tensor.clone()
        return (tensor.detach().astype(_type_of(dtype, like)) if dtype else tensor.detach()).clone()

    def leaf(self, tensor: Tensor, wants_gradient: bool = True) -> Tensor:
        tensor.stop_gradient = not wants_gradient
        return tensor

    def state_of(self, module: Any) -> list[tuple[str, Tensor]]:
        if not isinstance(module, paddle.nn.Layer):
            return []
        return [*module.named_parameters(), *module.named_buffers()]

    def can_lend(self, tensor: Tensor) -> bool:
        return bool(tensor.is_leaf and not tensor.stop_gradient)

    def lend(self, own: Tensor, value: Tensor, undo: contextlib.ExitStack) -> Tensor:
        undo.callback(self.leaf, own, not own.stop_gradient)
        undo.callback(setattr, own, "data", own.detach())
        own.data = value
        return own

    def seed(self, seed: int) -> None:
        paddle.seed(seed)

    @contextlib.contextmanager
    def keeping_random_state(self) -> Iterator[None]:
        state = paddle.get_rng_state()
        try:
            yield
        finally:
            paddle.set_rng_state(state)

    def version(self, tensor: Tensor) -> int:
        return int(tensor.inplace_version)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        # The CPU has no kernel for the 16-bit types.
        wide = "float64" if self.dtype(a) == "f64" else "float32"
        return (a.astype(wide) + b.astype(wide)).astype(a.dtype)

    def submodules(self, module: Any) -> list[tuple[str, Any]]:
        return list(module.named_sublayers())

    def hook_output(self, module: Any, hook: Callable[[Any, Any, Any], Any]) -> Any:
        return module.register_forward_post_hook(hook)

    def grad(
        self, of: Tensors, wrt: Tensors, cotangents: Tensors, create_graph: bool, again: bool
    ) -> Tensors:
        # Paddle refuses a tensor that is listed twice.
        distinct = [tensor.clone() for tensor in of]
        return list(
            paddle.grad(
                distinct,
                wrt,
                cotangents,
                retain_graph=True,
                create_graph=create_graph,
                allow_unused=True,
            )
        )
