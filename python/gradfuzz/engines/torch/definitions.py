"""What PyTorch can do with the function that defines a plugin's op, and other frameworks cannot."""

from __future__ import annotations

import math
from contextlib import contextmanager
from typing import Any, Callable, Iterator

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ...adapter import Function, Tensor, Tensors
from .ops import DTYPES

# For each matrix product, the position of the operand whose last axis is summed over.
_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}
# The terms that may cancel in a backward pass come from these.
_ROUNDED_BACKWARD = {*_PRODUCTS, "mul", "div", "sum"}


class _Widening(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def wide(argument: Any) -> Any:
            return torch.float64 if argument is torch.float32 else argument

        func = torch.Tensor.double if func is torch.Tensor.float else func
        return func(*map(wide, args), **{key: wide(item) for key, item in (kwargs or {}).items()})


def widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """With float64 wherever it asks for float32, as a reference written for 16-bit types does."""

    def call(*arguments: Any) -> Any:
        usual = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            with _Widening():
                return function(*arguments)
        finally:
            torch.set_default_dtype(usual)

    return call


class Costs(TorchDispatchMode):  # type: ignore[misc]
    """Notes the elements of each tensor that is made, and the terms of each matrix product."""

    def __init__(self) -> None:
        super().__init__()
        self.tensors: list[int] = []
        self.products: list[int] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = func(*args, **(kwargs or {}))
        results = given if isinstance(given, (tuple, list)) else [given]
        self.tensors += [y.numel() for y in results if isinstance(y, torch.Tensor)]
        name = func.overloadpacket.__name__
        if name in _PRODUCTS:
            self.products.append(given.numel() * args[_PRODUCTS[name]].shape[-1])
        elif "scaled_dot_product" in name:
            self.products.append(2 * args[0].numel() * args[1].shape[-2])
        return given


def batched(
    function: Function, points: Tensor, shapes: list[list[int]], first: list[float]
) -> Tensor | None:
    """A row of results for each row of operands, in one call.

    None if `vmap` cannot run the function, or does not give `first` for the first row.
    """
    parts = points.split([math.prod(shape) for shape in shapes], dim=1)
    operands = [part.reshape([len(points), *shape]).clone() for part, shape in zip(parts, shapes)]
    try:
        results = torch.vmap(function)(*operands)
    except Exception:
        return None
    rows = torch.cat([y.reshape(len(points), -1) for y in results], dim=1)
    expected = rows.new_tensor(first)
    terms = 1 + float(expected.nan_to_num(0, 0, 0).abs().max())
    is_same = rows[0].shape == expected.shape and torch.allclose(
        rows[0], expected, rtol=0, atol=1e-9 * terms, equal_nan=True
    )
    return rows if is_same else None


def is_once_differentiable(call: Callable[[], Tensors], operands: Tensors) -> bool:
    """PyTorch raises for such an op only in some second passes. In others it leaves out a term."""
    try:
        ys = [y for y in call() if y.requires_grad]
        xs = [x for x in operands if x.requires_grad]
        cotangents = [torch.ones_like(y, requires_grad=True) for y in ys]
        gradients = torch.autograd.grad(ys, xs, cotangents, create_graph=True, allow_unused=True)
        torch.cat([g.flatten() for g in gradients if g is not None]).sum().backward()
    except Exception as error:
        # Any other is for the campaign to find.
        return "once_differentiable" in str(error)
    return False


class Rounding(TorchDispatchMode):  # type: ignore[misc]
    """Gives the steps inside a definition, which runs in float64, the rounding of a narrow type.

    Noise in its operands does not show that. It averages out over a long sum, and it cancels where
    the terms of a derivative do.
    """

    def __init__(self, dtype: str, seed: int) -> None:
        super().__init__()
        self._limits = torch.finfo(DTYPES[dtype])
        self._generator = torch.Generator().manual_seed(seed)
        self._is_defining = self._is_unpacking = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a whole case."""
        with self, torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach(), self._unpacked):
            yield

    @contextmanager
    def defining(self) -> Iterator[None]:
        """Around each call of a definition in it."""
        self._is_defining = True
        try:
            yield
        finally:
            self._is_defining = False

    def _rounded(self, x: Tensor) -> Tensor:
        """By Veltkamp's splitting, which keeps the range, and keeps equal elements equal."""
        scaled = x * (self._limits.eps / torch.finfo(torch.float64).eps + 1)
        return torch.where(scaled.isfinite(), scaled - (scaled - x), x)

    def _unpacked(self, saved: Tensor) -> Tensor:
        """As in engines/libtorch/saved_rounding.cpp."""
        if not _is_wide(saved) or saved.equal(saved.trunc()):
            return saved
        self._is_unpacking = True
        rounded = self._rounded(saved)
        rounded = rounded.masked_fill(rounded == 1, 1 - self._limits.eps / 2)
        self._is_unpacking = False
        return rounded

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        y = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        # `_unsafe_view` shares its operand's storage, and its schema does not say so.
        is_view = name == "_unsafe_view" or any(one.alias_info for one in func._schema.returns)
        if is_view or self._is_unpacking or not _is_wide(y):
            return y
        half = self._limits.eps / 2
        if self._is_defining:
            y.copy_(torch.where(y.abs() > self._limits.max, y * math.inf, self._rounded(y)))
            if name in ("_softmax", "_log_softmax"):
                # A kernel subtracts a log-sum-exp from each logit, in float32 at best.
                logits = args[0].abs().nan_to_num(0, 0) * torch.finfo(torch.float32).eps
                error = (half + logits).clamp(max=1) * self._noise_like(y)
                y.add_(error * y if name == "_softmax" else error)
        elif name in _ROUNDED_BACKWARD and torch._C._current_graph_task_id() >= 0:
            y.addcmul_(y, self._noise_like(y), value=half)
        return y

    def _noise_like(self, y: Tensor) -> Tensor:
        return torch.empty(y.shape).uniform_(-1, 1, generator=self._generator).to(y)


def _is_wide(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.dtype == torch.float64 and not x._is_zerotensor()
