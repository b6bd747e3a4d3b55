"""A linear layer fused with cross entropy, in chunks of rows so that no full logits are held."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

CHUNK_ROWS = 64
BLOCK_CLASSES = 2048

VARY: dict[str, list[Any]] = {
    "dtype": [torch.float32, torch.float16, torch.bfloat16],
    "reduction": ["mean", "sum", "none"],
    "ignore_index": [-100, 0],
    "padded": [False, True],
}

BUGS = {
    "sum_not_rescaled": "The softmax's sum is not rescaled when a later block raises the maximum.",
    "exp_overflow": "The gradient takes exp of the raw logits in float16, which overflows.",
    "mean_counts_ignored": "The gradient of the mean divides by all rows, ignored ones included.",
    "only_negative_ignored": "The gradient masks negative labels, and so not an ignore_index of 0.",
    "tail_chunk_dropped": "The weight's gradient leaves out a partial chunk after the first.",
    "dweight_in_16_bits": "The weight's gradient is summed over the chunks in the input's type.",
    "first_cotangent_only": "With no reduction, every row uses the cotangent's first element.",
    "ones_skip_scaling": "A cotangent of exactly 1 skips the scaling, and the mean's division too.",
    "scales_saved_gradient": "The saved gradients are scaled in place, so a second pass is wrong.",
    "frozen_input": "The weight's gradient is zero when the input needs no gradient.",
}


def make_inputs(
    rows: int,
    hidden: int,
    classes: int,
    dtype: torch.dtype,
    reduction: str,
    ignore_index: int,
    padded: bool,
) -> tuple[Any, ...]:
    x = torch.randn(rows, hidden)
    # A trained model's logits have a spread of a few units, whatever its width.
    weight = torch.randn(classes, hidden) * 3 / hidden**0.5
    labels = torch.randint(classes, (rows,))
    if padded:
        labels[torch.rand(rows) < 0.25] = ignore_index
    # The mean over no rows is not a number, so one row is kept; that takes a class to put it in.
    if ignore_index == 0 and classes == 1:
        ignore_index = -100
    if labels[0] == ignore_index:
        labels[0] = classes - 1
    x, weight = x.to(dtype).requires_grad_(), weight.to(dtype).requires_grad_()
    return x, weight, labels, ignore_index, reduction


def reference(
    x: Tensor, weight: Tensor, labels: Tensor, ignore_index: int, reduction: str
) -> Tensor:
    logits = (x @ weight.T).to(torch.promote_types(x.dtype, torch.float32))
    loss = torch.nn.functional.cross_entropy(
        logits, labels, ignore_index=ignore_index, reduction=reduction
    )
    return loss.to(x.dtype)


def _log_sum_exp(logits: Tensor, bug: str | None) -> Tensor:
    peak = torch.full((len(logits), 1), -torch.inf, dtype=torch.float32)
    total = torch.zeros_like(peak)
    for block in logits.split(BLOCK_CLASSES, dim=1):
        new_peak = torch.maximum(peak, block.amax(1, keepdim=True))
        if bug != "sum_not_rescaled":
            total *= torch.exp(peak - new_peak)
        total += torch.exp(block - new_peak).sum(1, keepdim=True)
        peak = new_peak
    return peak + total.log()


def _sweep(
    x: Tensor,
    weight: Tensor,
    labels: Tensor,
    ignore_index: int,
    needs: tuple[bool, ...],
    row_scale: Tensor | None,
    bug: str | None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Each row's loss, and the gradients of their sum, weighted by row_scale if there is one."""
    rows = len(x)
    wide_weight = weight.float()
    losses = torch.empty(rows, dtype=torch.float32)
    dx = torch.empty(x.shape, dtype=torch.float32) if needs[0] else None
    sum_type = x.dtype if bug == "dweight_in_16_bits" else torch.float32
    dweight = torch.zeros(weight.shape, dtype=sum_type) if needs[1] else None

    for start in range(0, rows, CHUNK_ROWS):
        r = slice(start, min(start + CHUNK_ROWS, rows))
        chunk = x[r].float()
        kept = labels[r, None] != ignore_index
        target = labels[r, None].clamp(min=0)
        # A matrix product on tensor cores sums in float32 and stores the input's type.
        logits = (chunk @ wide_weight.T).to(x.dtype).float()
        lse = _log_sum_exp(logits, bug)
        losses[r] = torch.where(kept, lse - logits.gather(1, target), 0.0)[:, 0]
        if dx is None and (dweight is None or bug == "frozen_input"):
            continue

        if bug == "exp_overflow" and x.dtype == torch.float16:
            dlogits = logits.exp().half().float() * torch.exp(-lse)
        else:
            dlogits = torch.exp(logits - lse)
        dlogits.scatter_add_(1, target, torch.full_like(lse, -1.0))
        if bug == "only_negative_ignored":
            kept = labels[r, None] >= 0
        # Scales are applied after this rounding, as a small one would underflow in float16.
        dlogits = torch.where(kept, dlogits, 0.0).to(x.dtype).float()
        if row_scale is not None:
            dlogits *= row_scale[r, None]
        if dx is not None:
            dx[r] = dlogits @ wide_weight
        if bug == "tail_chunk_dropped" and start > 0 and len(chunk) < CHUNK_ROWS:
            continue
        if dweight is not None:
            dweight += (dlogits.T @ chunk).to(sum_type)

    return losses, dx, dweight


class Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        labels: Tensor,
        ignore_index: int,
        reduction: str,
        bug: str | None,
    ) -> Tensor:
        x, weight, labels = x.contiguous(), weight.contiguous(), labels.contiguous()
        ctx.ignore_index, ctx.reduction, ctx.dtype, ctx.bug = ignore_index, reduction, x.dtype, bug
        if reduction == "none":
            losses, _, _ = _sweep(x, weight, labels, ignore_index, (False, False), None, bug)
            ctx.save_for_backward(x, weight, labels)
            return losses.to(x.dtype)

        # A scalar cotangent only scales the gradients, so they are made while the logits are here.
        losses, dx, dweight = _sweep(
            x, weight, labels, ignore_index, ctx.needs_input_grad, None, bug
        )
        count = int((labels != ignore_index).sum()) if reduction == "mean" else 1
        ctx.count = max(count, 1)
        if bug == "mean_counts_ignored" and reduction == "mean":
            ctx.count = len(labels)
        ctx.save_for_backward(dx, dweight)
        return (losses.sum() / count).to(x.dtype)

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, dloss: Tensor) -> tuple[Tensor | None, ...]:
        bug = ctx.bug
        dloss = dloss.contiguous().float()
        if ctx.reduction == "none":
            x, weight, labels = ctx.saved_tensors
            if bug == "first_cotangent_only":
                dloss = dloss[:1].expand(len(x))
            _, *gradients = _sweep(
                x, weight, labels, ctx.ignore_index, ctx.needs_input_grad, dloss, bug
            )
        else:
            gradients = list(ctx.saved_tensors)
            scale = dloss / ctx.count
            if bug == "scales_saved_gradient":
                gradients = [g if g is None else g.data.mul_(scale) for g in gradients]
            elif not (bug == "ones_skip_scaling" and dloss == 1):
                gradients = [g if g is None else g.float() * scale for g in gradients]
        # A copy, so that no caller is handed a saved tensor to accumulate into.
        dx, dweight = (g if g is None else g.to(ctx.dtype, copy=True) for g in gradients)
        return dx, dweight, None, None, None, None
