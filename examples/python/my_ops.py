"""Two ops for PyTorch, of which the first has a bug that `gradcheck` passes.

gradfuzz fuzz --engine torch --plugin examples/python/my_ops.py --cases 200
"""

import torch

import gradfuzz


@gradfuzz.op("...", elementwise=True)
class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        # The graph does not know that `gate` depends on x, so a second derivative lacks a term.
        gate = torch.sigmoid(x)
        ctx.save_for_backward(x, gate)
        return x * gate

    @staticmethod
    def backward(ctx, grad):
        x, gate = ctx.saved_tensors
        return grad * gate * (1 + x * (1 - gate))


@gradfuzz.op(["...,n", "n"], domain=["any", "positive"])
def weighted_rms(x, weight):
    return torch.sqrt((weight * x * x).mean(-1) + 1)
