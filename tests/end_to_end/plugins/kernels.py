"""Three kernels as people write them. The variable KERNEL_BUG plants one bug in each."""

import os

import torch

import gradfuzz

BUG = os.environ.get("KERNEL_BUG")
BLOCK = 128
NARROW = [torch.float32, torch.float16, torch.bfloat16]


def spoiled(gradient):
    if BUG == "zero":
        return torch.zeros_like(gradient)
    if BUG == "doubled":
        return 2 * gradient
    if BUG == "element":
        gradient = gradient.contiguous()
        gradient.view(-1)[-1] *= -1
    return gradient


def blocks(length):
    is_cut = BUG == "tail" and length > BLOCK
    return [slice(at, at + BLOCK) for at in range(0, length - is_cut * (length % BLOCK), BLOCK)]


def over_rows(a, b, dtype):
    """`a.mT @ b`, which adds a term for each row."""
    if BUG != "accumulator":
        return a.mT @ b
    total = (a[..., :1, :].mT @ b[..., :1, :]).to(dtype)
    for at in range(1, a.shape[-2]):
        total += (a[..., at, :, None] * b[..., at, None, :]).to(dtype)
    return total


def plain_rms_norm(x, weight, eps):
    wide = x.to(torch.float32)
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


@gradfuzz.op(["...,n", "n"], reference=plain_rms_norm, attributes={"eps": [1e-6, 1e-2]}, order=1)
class RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, eps):
        scale = torch.rsqrt(x.float().square().mean(-1, keepdim=True) + eps)
        ctx.save_for_backward(x, weight, scale)
        return (x.float() * scale * weight.float()).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x, weight, scale = ctx.saved_tensors
        width = x.shape[-1]
        normed, weighted = x.float() * scale, grad.float() * weight.float()
        along = sum((normed * weighted)[..., part].sum(-1, keepdim=True) for part in blocks(width))
        of_x = scale * (weighted - normed * along / width)
        terms = (grad.float() * normed).reshape(-1, width)
        of_weight = over_rows(torch.ones(len(terms), 1), terms, x.dtype)[0]
        return spoiled(of_x).to(x.dtype), of_weight.to(x.dtype), None


def plain_linear_cross_entropy(x, weight, labels, reduction):
    return torch.nn.functional.cross_entropy(x @ weight.T, labels, reduction=reduction)


@gradfuzz.op(
    ["n,d", "v,d", "n"],
    domain=["any", "any", "index:v or -100"],
    attributes={"reduction": ["mean", "sum", "none"]},
    reference=plain_linear_cross_entropy,
    dtypes=NARROW,
)
class LinearCrossEntropy(torch.autograd.Function):
    """It computes the logits of one block of rows at a time, and returns its loss in float32."""

    @staticmethod
    def forward(ctx, x, weight, labels, reduction):
        losses, totals = (x.new_zeros(len(x), dtype=torch.float32) for _ in range(2))
        for at in range(0, len(x), BLOCK):
            rows = slice(at, at + BLOCK)
            logits = (x[rows] @ weight.T).float()
            totals[rows] = logits.logsumexp(1)
            losses[rows] = totals[rows] - logits.gather(1, labels[rows, None].clamp(min=0))[:, 0]
        kept = labels != -100
        ctx.save_for_backward(x, weight, labels, totals)
        ctx.count = kept.sum() if reduction == "mean" else 1
        return losses * kept if reduction == "none" else (losses * kept).sum() / ctx.count

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad):
        x, weight, labels, totals = ctx.saved_tensors
        shares = grad * (labels != -100) / ctx.count
        of_logits = x.new_zeros(len(x), len(weight), dtype=torch.float32)
        for rows in blocks(len(x)):
            slopes = ((x[rows] @ weight.T).float() - totals[rows, None]).exp()
            slopes[torch.arange(len(slopes)), labels[rows].clamp(min=0)] -= 1
            of_logits[rows] = slopes * shares[rows, None]
        of_x, of_weight = of_logits @ weight.float(), over_rows(of_logits, x.float(), x.dtype)
        return of_x.to(x.dtype), spoiled(of_weight).to(x.dtype), None, None


def scores_of(query, key, causal, first_key=0):
    scores = query @ key.transpose(-1, -2) / query.shape[-1] ** 0.5
    if not causal:
        return scores
    rows, columns = (torch.arange(length) for length in scores.shape[-2:])
    return scores.masked_fill(rows[:, None] < columns + first_key, -torch.inf)


def plain_attention(query, key, value, causal):
    scores = scores_of(query, key, causal)
    return scores.softmax(-1) @ value, scores.logsumexp(-1)


@gradfuzz.op(
    ["...,n,d", "...,n,d", "...,n,d"],
    attributes={"causal": [False, True]},
    reference=plain_attention,
    dtypes=["f32", "f16", "bf16"],
    order=1,
)
class Attention(torch.autograd.Function):
    """It takes one block of keys at a time, as flash attention does."""

    @staticmethod
    def forward(ctx, query, key, value, causal):
        output = torch.zeros_like(query, dtype=torch.float32)
        total = output.new_full(query.shape[:-1], -torch.inf)
        for at in range(0, key.shape[-2], BLOCK):
            keys, values = (x[..., at : at + BLOCK, :].float() for x in (key, value))
            scores = scores_of(query.float(), keys, causal, at)
            before, total = total, torch.logaddexp(total, scores.logsumexp(-1))
            shares = (scores - total[..., None]).exp().to(query.dtype).float()
            output = output * (before - total).exp()[..., None] + shares @ values
        output = output.to(query.dtype)
        ctx.save_for_backward(query, key, value, output, total)
        ctx.causal = causal
        ctx.mark_non_differentiable(total)
        return output, total

    @staticmethod
    def backward(ctx, grad, _):
        query, key, value, output, total = (x.float() for x in ctx.saved_tensors)
        along = (grad.float() * output).sum(-1, keepdim=True)
        of_query, of_key, of_value = map(torch.zeros_like, (query, key, value))
        for part in blocks(key.shape[-2]):
            keys = key[..., part, :]
            shares = (scores_of(query, keys, ctx.causal, part.start) - total[..., None]).exp()
            of_value[..., part, :] = over_rows(shares, grad.float(), grad.dtype)
            slopes = shares * (grad.float() @ value[..., part, :].transpose(-1, -2) - along)
            slopes = (slopes / query.shape[-1] ** 0.5).to(grad.dtype).float()
            of_query += slopes @ keys
            of_key[..., part, :] = slopes.transpose(-1, -2) @ query
        return (*(x.to(grad.dtype) for x in (of_query, spoiled(of_key), of_value)), None)
