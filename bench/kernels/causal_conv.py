"""A causal depthwise conv1d with an optional bias and SiLU, in chunks of time with a halo."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

CHUNK = 256

# The number of taps is listed because such kernels are compiled for each, and only for a few.
VARY: dict[str, list[Any]] = {
    "dtype": [torch.float32, torch.float16, torch.bfloat16],
    "taps": [1, 2, 3, 4],
    "has_bias": [False, True],
    "silu": [False, True],
}

BUGS = {
    "short_halo": "The halo holds two steps, one too few for four taps after the first chunk.",
    "dx_halo_dropped": "The input's gradient gets nothing from the outputs of the next chunk.",
    "bias_not_recomputed": "SiLU's derivative is taken at a sum that lacks the bias.",
    "dweight_last_batch": "Only the last sequence of the batch reaches the weight's gradient.",
    "dbias_in_16_bits": "The bias's gradient is summed step by step in the input's type.",
    "dbias_broadcast": "The bias's gradient counts a cotangent broadcast along time only once.",
    "dbias_needs_dweight": "The bias's gradient is zero when the weight needs no gradient.",
    "packed_rows": "A cotangent with unit stride along time is read as if all of it were packed.",
    "halo_not_zeroed": "The backward pass never clears the halo that lies before the first step.",
}


def make_inputs(
    batch: int,
    channels: int,
    length: int,
    dtype: torch.dtype,
    taps: int,
    has_bias: bool,
    silu: bool,
) -> tuple[Any, ...]:
    x = torch.randn(batch, channels, length).to(dtype).requires_grad_()
    weight = (torch.randn(channels, taps) / taps**0.5).to(dtype).requires_grad_()
    bias = torch.randn(channels).to(dtype).requires_grad_() if has_bias else None
    return x, weight, bias, silu


def reference(x: Tensor, weight: Tensor, bias: Tensor | None, silu: bool) -> Tensor:
    wide = torch.promote_types(x.dtype, torch.float32)
    channels, taps = weight.shape
    y = torch.nn.functional.conv1d(
        torch.nn.functional.pad(x.to(wide), (taps - 1, 0)),
        weight.to(wide)[:, None],
        None if bias is None else bias.to(wide),
        groups=channels,
    )
    return (torch.nn.functional.silu(y) if silu else y).to(x.dtype)


def _load(x: Tensor, start: int, stop: int, halo: int, bug: str | None, clear: bool) -> Tensor:
    """Steps start - halo to stop in float32, where those before the first step are masked."""
    window = torch.empty(*x.shape[:2], halo + stop - start, dtype=torch.float32)
    loaded = min(halo, start, 2 if bug == "short_halo" else halo)
    if clear:
        window[..., : halo - loaded] = 0
    window[..., halo - loaded :] = x[..., start - loaded : stop]
    return window


def _convolve(window: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    taps = weight.shape[1]
    steps = window.shape[2] - taps + 1
    total = torch.zeros(*window.shape[:2], steps, dtype=torch.float32)
    if bias is not None:
        total += bias.float()[:, None]
    for tap in range(taps):
        total += weight[:, tap, None].float() * window[..., tap : tap + steps]
    return total


class Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, silu: bool, bug: str | None
    ) -> Tensor:
        x, weight = x.contiguous(), weight.contiguous()
        length, halo = x.shape[2], weight.shape[1] - 1
        y = torch.empty(x.shape, dtype=x.dtype)
        for start in range(0, length, CHUNK):
            stop = min(start + CHUNK, length)
            total = _convolve(_load(x, start, stop, halo, bug, clear=True), weight, bias)
            y[..., start:stop] = total * torch.sigmoid(total) if silu else total
        ctx.save_for_backward(x, weight, bias)
        ctx.silu, ctx.bug = silu, bug
        return y

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias = ctx.saved_tensors
        bug = ctx.bug
        needs_x, needs_weight, needs_bias = ctx.needs_input_grad[:3]
        batch, channels, length = x.shape
        taps = weight.shape[1]
        halo = taps - 1
        counts_once = bug == "dbias_broadcast" and dy.stride(2) == 0 and not ctx.silu
        # An expanded cotangent has too little storage to be read as packed.
        if bug == "packed_rows" and dy.stride(2) == 1 and 0 not in dy.stride():
            dy = dy.as_strided(x.shape, (channels * length, length, 1))
        dy = dy.contiguous()

        dx = torch.empty(x.shape, dtype=x.dtype) if needs_x else None
        dweight = torch.zeros(batch, channels, taps, dtype=torch.float32)
        dbias = torch.zeros(
            batch, channels, dtype=x.dtype if bug == "dbias_in_16_bits" else torch.float32
        )
        # Time runs backwards so that each chunk can hand its halo's gradient to the one before.
        carry = None
        for start in reversed(range(0, length, CHUNK)):
            stop = min(start + CHUNK, length)
            steps = stop - start
            window = _load(x, start, stop, halo, bug, clear=bug != "halo_not_zeroed")
            d = dy[..., start:stop].float()
            if ctx.silu:
                total = _convolve(window, weight, None if bug == "bias_not_recomputed" else bias)
                s = torch.sigmoid(total)
                d = d * s * (1 + total * (1 - s))

            if dx is not None:
                dwindow = torch.zeros_like(window)
                for tap in range(taps):
                    dwindow[..., tap : tap + steps] += weight[:, tap, None].float() * d
                if carry is not None and bug != "dx_halo_dropped":
                    dwindow[..., steps:] += carry
                carry = dwindow[..., :halo]
                dx[..., start:stop] = dwindow[..., halo:]
            if needs_weight:
                for tap in range(taps):
                    dweight[..., tap] += (d * window[..., tap : tap + steps]).sum(2)
            if needs_bias and (needs_weight or bug != "dbias_needs_dweight"):
                if bug == "dbias_in_16_bits":
                    for step in d.to(x.dtype).unbind(2):
                        dbias += step
                else:
                    dbias = d[..., 0] if counts_once else dbias + d.sum(2)

        dweight = dweight[-1] if bug == "dweight_last_batch" else dweight.sum(0)
        return (
            dx,
            dweight.to(weight.dtype) if needs_weight else None,
            dbias.float().sum(0).to(bias.dtype) if needs_bias else None,
            None,
            None,
        )
