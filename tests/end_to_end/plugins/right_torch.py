"""Correct ops: smooth, kinked, saturating, near the edge of a domain, and of matrices."""

import torch

import gradfuzz


@gradfuzz.op("...", elementwise=True)
class Mish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * torch.tanh(torch.logaddexp(x, torch.zeros_like(x)))

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        gate = torch.tanh(-torch.nn.functional.logsigmoid(-x))
        return grad * (gate + x * torch.sigmoid(x) * (1 - gate * gate))


@gradfuzz.op(["...,c", "c"], elementwise=True)
def bias_act(x, bias):
    return torch.nn.functional.leaky_relu(x + bias, 0.2).clamp(-2, 2)


@gradfuzz.op("...", elementwise=True)
def squash(x):
    return torch.tanh(4 * x)


@gradfuzz.op(["...", "..."], domain=["probability", "positive"], elementwise=True)
def surprise(p, rate):
    assert ((p > 0) & (p < 1) & (rate > 0)).all()
    return -torch.log(p) * torch.sqrt(rate)


@gradfuzz.op(["n,m", "m"])
def attend(keys, query):
    return torch.tanh(keys @ query) @ keys / (1 + query @ query)


@gradfuzz.op("n")
def middle(x):
    return x.sort().values[len(x) // 2].clone()


@gradfuzz.op("...", elementwise=True)
class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return 3 * x * x * grad


@gradfuzz.op("...", elementwise=True)
def faint_swish(x):
    return 1e-14 * x * torch.sigmoid(x)


@gradfuzz.op("...", elementwise=True)
def lifted(x):
    """So flat beside its size that a short step hardly moves it, although it is no staircase."""
    return 1e6 + torch.sin(x)
