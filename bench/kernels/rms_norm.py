"""RMSNorm with a weight, in tiles of rows and columns."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

BLOCK_ROWS = 64
BLOCK_COLUMNS = 512
MAX_PROGRAMS = 48

VARY: dict[str, list[Any]] = {
    "dtype": [torch.float32, torch.float16, torch.bfloat16],
    "unit_offset": [False, True],
}

BUGS = {
    "padded_mean": "Past one block of columns, the forward mean divides by the padded width.",
    "squares_overflow": "In float16 the sum of squares is kept in float16, and overflows.",
    "tail_columns_dropped": "The backward row sum leaves out a partial block after the first.",
    "dweight_last_block": "Each block of rows replaces the weight's gradient instead of adding.",
    "dweight_grid_capped": "The weight's gradient leaves out all rows after the first 3,072.",
    "dweight_in_16_bits": "The weight's gradient is summed row by row in the input's type.",
    "offset_forgotten": "With unit_offset, the input's gradient uses weight for 1 + weight.",
    "writes_cotangent": "The input's gradient is stored over the cotangent.",
    "shared_rstd": "The reciprocal norms are kept in a workspace that the next call writes over.",
}


def make_inputs(rows: int, width: int, dtype: torch.dtype, unit_offset: bool) -> tuple[Any, ...]:
    # A residual stream is well above unit scale by the time that it is normalised.
    x = 8 * torch.randn(rows, width)
    weight = 0.5 * torch.randn(width) + (0 if unit_offset else 1)
    return x.to(dtype).requires_grad_(), weight.to(dtype).requires_grad_(), 1e-5, unit_offset


def reference(x: Tensor, weight: Tensor, eps: float, unit_offset: bool) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    normed = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)
    return (normed * (weight.to(wide.dtype) + (1 if unit_offset else 0))).to(x.dtype)


def _blocks(size: int, block: int) -> list[slice]:
    return [slice(start, min(start + block, size)) for start in range(0, size, block)]


@lru_cache(maxsize=8)
def _workspace(rows: int) -> Tensor:
    return torch.empty(rows, 1, dtype=torch.float32)


class Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, eps: float, unit_offset: bool, bug: str | None
    ) -> Tensor:
        x, weight = x.contiguous(), weight.contiguous()
        rows, width = x.shape
        columns = _blocks(width, BLOCK_COLUMNS)
        gain = weight.float() + (1 if unit_offset else 0)
        y = torch.empty(rows, width, dtype=x.dtype)
        rstd = torch.empty(rows, 1, dtype=torch.float32)
        if bug == "shared_rstd":
            rstd = _workspace(rows).data
        count = width
        if bug == "padded_mean" and len(columns) > 1:
            count = len(columns) * BLOCK_COLUMNS

        for r in _blocks(rows, BLOCK_ROWS):
            squares = torch.zeros(r.stop - r.start, 1, dtype=torch.float32)
            for c in columns:
                squares += x[r, c].float().square().sum(1, keepdim=True)
            if bug == "squares_overflow" and x.dtype == torch.float16:
                squares = squares.half().float()
            rstd[r] = torch.rsqrt(squares / count + eps)
            for c in columns:
                # Llama rounds before it applies the weight, and kernels copy it to match.
                y[r, c] = (x[r, c].float() * rstd[r]).to(x.dtype).float() * gain[c]

        ctx.save_for_backward(x, weight, rstd)
        ctx.unit_offset, ctx.bug = unit_offset, bug
        return y

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, rstd = ctx.saved_tensors
        bug = ctx.bug
        dy = dy.contiguous()
        rows, width = x.shape
        columns = _blocks(width, BLOCK_COLUMNS)
        gain = weight.float() + (1 if ctx.unit_offset and bug != "offset_forgotten" else 0)

        dweight = None
        if ctx.needs_input_grad[1]:
            total = torch.zeros(
                width, dtype=x.dtype if bug == "dweight_in_16_bits" else torch.float32
            )
            programs = _blocks(rows, BLOCK_ROWS)
            if bug == "dweight_grid_capped":
                programs = programs[:MAX_PROGRAMS]
            for r in programs:
                for c in columns:
                    terms = dy[r, c].float() * (x[r, c].float() * rstd[r]).to(x.dtype).float()
                    part = total[c]
                    if bug == "dweight_in_16_bits":
                        for row in terms.to(x.dtype):
                            part += row
                    elif bug == "dweight_last_block":
                        part.copy_(terms.sum(0))
                    else:
                        part += terms.sum(0)
            dweight = total.to(weight.dtype)

        dx = None
        if ctx.needs_input_grad[0]:
            dx = dy.data if bug == "writes_cotangent" else torch.empty(rows, width, dtype=x.dtype)
            summed = columns
            if bug == "tail_columns_dropped":
                summed = columns[: max(1, width // BLOCK_COLUMNS)]
            for r in _blocks(rows, BLOCK_ROWS):
                dot = torch.zeros(r.stop - r.start, 1, dtype=torch.float32)
                for c in summed:
                    dot += (dy[r, c].float() * gain[c] * x[r, c].float()).sum(1, keepdim=True)
                along = dot * rstd[r].square() / width
                for c in columns:
                    dx[r, c] = rstd[r] * (dy[r, c].float() * gain[c] - along * x[r, c].float())

        return dx, dweight, None, None, None
