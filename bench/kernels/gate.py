"""The gate of a transformer's MLP, activation(gate) * up: SwiGLU, or GeGLU in its tanh form."""

from __future__ import annotations

import math
from typing import Any, Iterator

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

BLOCK_ROWS = 256
BLOCK_COLUMNS = 1024
MAX_FUSED_COLUMNS = 4096
VECTOR = 8
GELU_SCALE = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715

VARY: dict[str, list[Any]] = {
    "dtype": [torch.float32, torch.float16, torch.bfloat16],
    "activation": ["silu", "gelu"],
}

BUGS = {
    "erf_forward": "The forward pass computes the exact GELU where the tanh form is meant.",
    "cubic_slope": "GELU's derivative lacks the factor 3 on its cubic term.",
    "tanh_overflow": "The backward pass builds tanh from an exp in float16, which overflows.",
    "bfloat16_dispatch": "In bfloat16 the backward pass always differentiates SiLU.",
    "vector_tail": "Past one block, columns after the last whole vector of 8 get no gradient.",
    "wide_rows_capped": "Columns after the first 4,096 get no gradient.",
    "broadcast_as_scalar": "A cotangent broadcast along one axis is taken to be a single number.",
    "frozen_gate": "When only up needs a gradient, a shortcut leaves out the activation.",
    "writes_input": "The backward pass uses the input up as scratch space for its product.",
}


def make_inputs(rows: int, width: int, dtype: torch.dtype, activation: str) -> tuple[Any, ...]:
    # The spread reaches both flat ends of the activation.
    gate, up = 2 * torch.randn(rows, width), torch.randn(rows, width)
    return gate.to(dtype).requires_grad_(), up.to(dtype).requires_grad_(), activation


def reference(gate: Tensor, up: Tensor, activation: str) -> Tensor:
    if activation == "silu":
        return torch.nn.functional.silu(gate) * up
    return torch.nn.functional.gelu(gate, approximate="tanh") * up


def _tiles(rows: int, width: int) -> Iterator[tuple[slice, slice]]:
    for row in range(0, rows, BLOCK_ROWS):
        for column in range(0, width, BLOCK_COLUMNS):
            yield (
                slice(row, min(row + BLOCK_ROWS, rows)),
                slice(column, min(column + BLOCK_COLUMNS, width)),
            )


def _gelu_argument(g: Tensor) -> Tensor:
    return GELU_SCALE * (g + GELU_CUBIC * g * g * g)


def _value_and_slope(
    g: Tensor, activation: str, dtype: torch.dtype, bug: str | None
) -> tuple[Tensor, Tensor]:
    if activation == "silu" or (bug == "bfloat16_dispatch" and dtype == torch.bfloat16):
        s = torch.sigmoid(g)
        return g * s, s * (1 + g * (1 - s))
    if bug == "tanh_overflow" and dtype == torch.float16:
        e = torch.exp(2 * _gelu_argument(g)).half().float()
        t = (e - 1) / (e + 1)
    else:
        t = torch.tanh(_gelu_argument(g))
    inner = GELU_SCALE * (1 + (1 if bug == "cubic_slope" else 3) * GELU_CUBIC * g * g)
    return 0.5 * g * (1 + t), 0.5 * (1 + t) + 0.5 * g * (1 - t * t) * inner


class Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, gate: Tensor, up: Tensor, activation: str, bug: str | None) -> Tensor:
        gate, up = gate.contiguous(), up.contiguous()
        out = torch.empty(gate.shape, dtype=gate.dtype)
        for tile in _tiles(*gate.shape):
            g = gate[tile].float()
            if activation == "silu":
                value = g * torch.sigmoid(g)
            elif bug == "erf_forward":
                value = 0.5 * g * (1 + torch.erf(g / math.sqrt(2)))
            else:
                value = 0.5 * g * (1 + torch.tanh(_gelu_argument(g)))
            # The unfused model rounds here, and kernels copy it to match.
            out[tile] = value.to(gate.dtype).float() * up[tile].float()
        # The activation is cheaper to recompute than to keep.
        ctx.save_for_backward(gate, up)
        ctx.activation, ctx.bug = activation, bug
        return out

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        gate, up = ctx.saved_tensors
        bug = ctx.bug
        rows, width = gate.shape
        if bug == "broadcast_as_scalar" and 0 in dout.stride():
            dout = dout[0, 0].expand(rows, width)
        dout = dout.contiguous()
        covered = width
        if bug == "vector_tail" and width > BLOCK_COLUMNS:
            covered = width // VECTOR * VECTOR
        if bug == "wide_rows_capped":
            covered = min(width, MAX_FUSED_COLUMNS)
        # Zeros keep a bug that misses columns apart from one that reads unwritten memory.
        allocate = torch.empty if covered == width else torch.zeros
        dgate = allocate(rows, width, dtype=gate.dtype) if ctx.needs_input_grad[0] else None
        dup = allocate(rows, width, dtype=up.dtype) if ctx.needs_input_grad[1] else None

        for tile in _tiles(rows, covered):
            g, d = gate[tile].float(), dout[tile].float()
            if bug == "frozen_gate" and dgate is None and dup is not None:
                dup[tile] = d * g
                continue
            value, slope = _value_and_slope(g, ctx.activation, gate.dtype, bug)
            if dup is not None:
                dup[tile] = d * value.to(gate.dtype).float()
            if dgate is not None:
                product = up.data[tile].mul_(d) if bug == "writes_input" else up[tile].float() * d
                dgate[tile] = product.float() * slope

        return dgate, dup, None, None
