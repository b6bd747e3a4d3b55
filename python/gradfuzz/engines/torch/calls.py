"""PyTorch calls that are not ops. The worker runs them, and a reproducer copies those it needs.

So they may use only each other and the imports that dialect.py lists.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils import checkpoint as checkpointing

from ...adapter import Function, Tensor, Tensors


def turn_off_tf32() -> None:
    """PyTorch raises where its old flags and its new fp32_precision disagree, so both are set."""
    torch.set_float32_matmul_precision("highest")
    # Unlike torch.backends, these work after torch.testing has frozen the flags.
    torch._C._set_cudnn_allow_tf32(False)
    if getattr(torch.backends.mkldnn, "allow_tf32", None):
        torch._C._set_onednn_allow_tf32(False)
    if hasattr(torch.backends, "fp32_precision"):
        for backend in ("cuda", "mkldnn"):
            for op in ("all", "matmul", "conv", "rnn"):
                torch._C._set_fp32_precision_setter(backend, op, "ieee")


def configure(device: str) -> None:
    kind, _, index = device.partition(":")
    if index and hasattr(getattr(torch, kind, None), "set_device"):
        getattr(torch, kind).set_device(int(index))
    torch.set_num_threads(1)
    turn_off_tf32()
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True


def transposed(tensor: Tensor) -> Tensor:
    """The same values in column-major order."""
    axes = list(reversed(range(tensor.dim())))
    return tensor.permute(axes).contiguous().permute(axes).detach()


def strided(tensor: Tensor) -> Tensor:
    """The same values in every second element of a buffer."""
    return tensor.new_zeros([*tensor.shape, 2])[..., 1].copy_(tensor).detach()


def broadcast(tensor: Tensor) -> Tensor:
    """The same values, which are all equal, in one element with every stride 0."""
    return tensor.flatten()[:1].clone().as_strided(tensor.shape, [0] * tensor.dim()).detach()


def permuted(tensor: Tensor, order: list[int]) -> Tensor:
    """The same values, with the axes in this order in memory, the outermost first."""
    back = [order.index(axis) for axis in range(len(order))]
    return tensor.new_empty(tensor.permute(order).shape).permute(back).copy_(tensor).detach()


def channels_last(tensor: Tensor) -> Tensor:
    """The same values, with axis 1 the innermost in memory."""
    return tensor.new_empty(tensor.movedim(1, -1).shape).movedim(-1, 1).copy_(tensor).detach()


def sliced(tensor: Tensor) -> Tensor:
    """The same values at the start of each row of a buffer whose rows are 3 elements longer."""
    wider = tensor.new_zeros([*tensor.shape[:-1], tensor.shape[-1] + 3])
    return wider[..., :-3].copy_(tensor).detach()


def unaligned(tensor: Tensor) -> Tensor:
    """The same values, from the second element of a buffer on."""
    return tensor.new_zeros(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor).detach()


def conjugated(tensor: Tensor) -> Tensor:
    """The same values, as a lazily conjugated view."""
    return tensor.conj_physical().conj().detach()


def seed(number: int) -> None:
    torch.manual_seed(number)


def autocast(device: str, dtype: str) -> Any:
    kind = device.partition(":")[0]
    if dtype == "off":
        return torch.autocast(kind, enabled=False)
    return torch.autocast(kind, torch.float16 if dtype == "f16" else torch.bfloat16)


def vmap(function: Function, axes: list[int | None]) -> Function:
    mapped: Function = torch.vmap(function, tuple(axes))
    return mapped


def is_inexact(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def per_sample(function: Function, axes: list[int | None]) -> Function:
    """A vmap whose backward pass takes a gradient for each row, and sums the shared ones."""

    def gradients(arguments: Tensors, cotangents: Tensors, places: list[int]) -> Tensors:
        def of_some(*some: Tensor) -> Tensors:
            given = dict(zip(places, some))
            results = function(*[given.get(i, x) for i, x in enumerate(arguments)])
            return [y for y in results if is_inexact(y)]

        _, pull_back = torch.func.vjp(of_some, *[arguments[i] for i in places])
        return list(pull_back([u for u in cotangents if is_inexact(u)]))

    class PerSample(torch.autograd.Function):  # type: ignore[misc]
        generate_vmap_rule = True

        @staticmethod
        def forward(*arguments: Tensor) -> tuple[Tensor, ...]:
            return tuple(y.clone() for y in vmap(function, axes)(*arguments))

        @staticmethod
        def setup_context(context: Any, inputs: Tensors, output: Tensors) -> None:
            context.save_for_backward(*inputs)

        @staticmethod
        def backward(context: Any, *cotangents: Tensor) -> tuple[Tensor, ...]:
            places = [i for i, needs in enumerate(context.needs_input_grad) if needs]
            rows = torch.vmap(gradients, (list(axes), 0))(
                list(context.saved_tensors), list(cotangents), places=places
            )
            found = {
                i: g.sum(0) if axes[i] is None else g.movedim(0, axes[i])
                for i, g in zip(places, rows)
            }
            return tuple(map(found.get, range(len(axes))))

    apply: Function = PerSample.apply
    return apply


def batched(query: Function, *rows: Tensors) -> list[Tensors]:
    """The query's results for each row of directions, by one vmap."""
    is_none: list[bool] = []

    def present(*directions: Tensor) -> Tensors:
        results = query(*directions)
        is_none.extend(y is None for y in results)
        return [*(y for y in results if y is not None), directions[0]]

    found = iter(torch.vmap(present)(*map(torch.stack, zip(*rows))))
    columns = [[None] * len(rows) if none else next(found) for none in is_none]
    return [[column[row] for column in columns] for row in range(len(rows))]


def use_threads(count: int) -> None:
    torch.set_num_threads(count)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    cotangents: Tensors,
    keep_graph: bool = False,
    create_graph: bool = False,
) -> Tensors:
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def backward(
    outputs: Tensors,
    inputs: Tensors,
    cotangents: Tensors,
    keep_graph: bool = False,
    create_graph: bool = False,
) -> Tensors:
    """torch.autograd.backward, and then what the inputs have accumulated."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    if pairs:
        ys, us = zip(*pairs)
        torch.autograd.backward(ys, us, keep_graph, create_graph)
    return [x.grad for x in inputs]


def jvp(function: Function, primals: Tensors, tangents: Tensors) -> Tensors:
    """The tangents of the function's results, by forward mode."""
    with forward_ad.dual_level():
        results = function(*map(forward_ad.make_dual, primals, tangents))
        return [None if y is None else forward_ad.unpack_dual(y).tangent for y in results]


def checkpoint(region: Function, *arguments: Tensor) -> Tensors:
    return list(checkpointing.checkpoint(region, *arguments, use_reentrant=False))


def update(target: Tensor, delta: Tensor) -> None:
    """What an optimizer's step does."""
    with torch.no_grad():
        target.add_(delta)


def elements(tensor: Tensor) -> list[float]:
    """A complex one gives its real part and then its imaginary part."""
    dense = tensor.detach().to_dense().cpu().clone()
    return [
        float(x)
        for x in (torch.view_as_real(dense) if dense.is_complex() else dense).flatten().tolist()
    ]
