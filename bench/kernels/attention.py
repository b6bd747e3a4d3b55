"""Blockwise attention with an online softmax, which returns the output and the log-sum-exp.

Under the causal mask the last query lines up with the last key, as when decoding from a cache.
With more queries than keys the first ones line up instead, so that every query sees a key.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

BLOCK_QUERIES = 128
BLOCK_KEYS = 64

VARY: dict[str, list[Any]] = {
    "dtype": [torch.float32, torch.float16, torch.bfloat16],
    "causal": [False, True],
}

BUGS = {
    "output_not_rescaled": "The output is not rescaled when a later block raises the maximum.",
    "key_tail_unmasked": "The tail's mask counts within the block, so later padding is attended.",
    "causal_offset_forgotten": "The backward causal mask ignores that keys outnumber queries.",
    "diagonal_block_skipped": "Causal backward skips a block in which only the first key is seen.",
    "dlse_dropped": "The cotangent of the log-sum-exp is left out of the gradients.",
    "absent_dout": "With no cotangent for the output, no gradients are returned at all.",
    "zero_dout_shortcut": "An output cotangent of zeros gives zeros, whatever the other one is.",
    "delta_needs_dq": "The softmax's row term is computed only when the queries need a gradient.",
    "packed_cotangent": "A strided cotangent of the output is read as if it were packed.",
    "dq_not_zeroed": "The queries' gradient is accumulated into memory that was never cleared.",
    "writes_saved_output": "The backward pass multiplies the saved output by its cotangent.",
}


def make_inputs(
    heads: int, queries: int, keys: int, head_dim: int, dtype: torch.dtype, causal: bool
) -> tuple[Any, ...]:
    q, k, v = (
        torch.randn(heads, length, head_dim).to(dtype).requires_grad_()
        for length in (queries, keys, keys)
    )
    return q, k, v, causal


def reference(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
    wide = torch.promote_types(q.dtype, torch.float32)
    scores = q.to(wide) @ k.to(wide).mT * q.shape[-1] ** -0.5
    if causal:
        queries, keys = scores.shape[-2:]
        seen = torch.ones(queries, keys, dtype=torch.bool).tril(max(keys - queries, 0))
        scores = scores.masked_fill(~seen, -torch.inf)
    return scores.softmax(-1).to(v.dtype) @ v, scores.logsumexp(-1).to(q.dtype)


def _load(source: Tensor, start: int) -> Tensor:
    """A whole block of keys or values in float32, with zeros past the end."""
    block = source[:, start : start + BLOCK_KEYS].float()
    return torch.nn.functional.pad(block, (0, 0, 0, BLOCK_KEYS - block.shape[1]))


def _mask(rows: slice, start: int, keys: int, offset: int | None, bug: str | None) -> Tensor:
    lanes = torch.arange(BLOCK_KEYS)
    seen = (lanes if bug == "key_tail_unmasked" else start + lanes) < keys
    if offset is not None:
        seen = seen & (start + lanes <= torch.arange(rows.start, rows.stop)[:, None] + offset)
    return seen


class Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, causal: bool, bug: str | None
    ) -> tuple[Tensor, Tensor]:
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        heads, queries, head_dim = q.shape
        keys = k.shape[1]
        scale = head_dim**-0.5
        offset = max(keys - queries, 0) if causal else None
        out = torch.empty(q.shape, dtype=q.dtype)
        lse = torch.empty(heads, queries, dtype=torch.float32)

        for first in range(0, queries, BLOCK_QUERIES):
            r = slice(first, min(first + BLOCK_QUERIES, queries))
            q_block = q[:, r].float()
            peak = torch.full((heads, r.stop - first, 1), -torch.inf, dtype=torch.float32)
            total = torch.zeros_like(peak)
            mixed = torch.zeros_like(q_block)
            end = keys if offset is None else min(keys, r.stop + offset)
            for start in range(0, end, BLOCK_KEYS):
                scores = q_block @ _load(k, start).mT * scale
                scores.masked_fill_(~_mask(r, start, keys, offset, bug), -torch.inf)
                new_peak = torch.maximum(peak, scores.amax(-1, keepdim=True))
                shrink = torch.exp(peak - new_peak)
                p = torch.exp(scores - new_peak)
                total = total * shrink + p.sum(-1, keepdim=True)
                if bug != "output_not_rescaled":
                    mixed *= shrink
                # Tensor cores take both factors in the input's type.
                mixed += p.to(q.dtype).float() @ _load(v, start)
                peak = new_peak
            out[:, r] = mixed / total
            lse[:, r] = (peak + total.log())[..., 0]

        # Most callers never use the log-sum-exp, and need not pay for a tensor of zeros.
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(q, k, v, out, lse)
        ctx.offset, ctx.bug = offset, bug
        return out, lse.to(q.dtype, copy=True)

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> tuple[Tensor | None, ...]:
        q, k, v, out, lse = ctx.saved_tensors
        offset, bug = ctx.offset, ctx.bug
        needs_q, needs_k, needs_v = ctx.needs_input_grad[:3]
        heads, queries, head_dim = q.shape
        keys = k.shape[1]
        scale = head_dim**-0.5
        if bug == "causal_offset_forgotten" and offset is not None:
            offset = 0

        if dout is None:
            if dlse is None or bug == "absent_dout":
                return None, None, None, None, None
            dout = torch.zeros_like(out)
        elif bug == "zero_dout_shortcut" and not dout.any():
            return torch.zeros_like(q), torch.zeros_like(k), torch.zeros_like(v), None, None
        # An expanded cotangent has too little storage to be read as packed.
        if bug == "packed_cotangent" and 0 not in dout.stride():
            dout = dout.as_strided(out.shape, (queries * head_dim, head_dim, 1))
        dout = dout.contiguous()

        delta = torch.zeros(heads, queries, dtype=torch.float32)
        if needs_q or (needs_k and bug != "delta_needs_dq"):
            if bug == "writes_saved_output":
                delta += out.data.mul_(dout).float().sum(-1)
            else:
                delta += (out.float() * dout.float()).sum(-1)
            if dlse is not None and bug != "dlse_dropped":
                delta -= dlse.float()

        dq = torch.empty(q.shape, dtype=torch.float32)
        if bug != "dq_not_zeroed":
            dq.zero_()
        dk, dv = torch.empty(k.shape, dtype=k.dtype), torch.empty(v.shape, dtype=v.dtype)
        for start in range(0, keys, BLOCK_KEYS):
            k_block, v_block = _load(k, start), _load(v, start)
            dk_block, dv_block = torch.zeros_like(k_block), torch.zeros_like(v_block)
            for first in range(0, queries, BLOCK_QUERIES):
                r = slice(first, min(first + BLOCK_QUERIES, queries))
                if offset is not None:
                    last_seen = r.stop - 1 + offset
                    if start > last_seen:
                        continue
                    if bug == "diagonal_block_skipped" and 0 < start == last_seen:
                        continue
                q_block, dout_block = q[:, r].float(), dout[:, r].float()
                p = torch.exp(q_block @ k_block.mT * scale - lse[:, r, None])
                p.masked_fill_(~_mask(r, start, keys, offset, bug), 0.0)
                if needs_v:
                    dv_block += p.to(q.dtype).float().mT @ dout_block
                if needs_q or needs_k:
                    ds = (p * (dout_block @ v_block.mT - delta[:, r, None])).to(q.dtype).float()
                    if needs_q:
                        dq[:, r] += ds @ k_block
                    if needs_k:
                        dk_block += ds.mT @ q_block
            stored = min(BLOCK_KEYS, keys - start)
            dk[:, start : start + stored] = dk_block[:, :stored] * scale
            dv[:, start : start + stored] = dv_block[:, :stored]

        return (
            (dq * scale).to(q.dtype) if needs_q else None,
            dk if needs_k else None,
            dv if needs_v else None,
            None,
            None,
        )
