"""Ops with one bug each."""

import torch

import gradfuzz


@gradfuzz.op("...", elementwise=True, name="slightly_steep")
class SlightlySteep(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.sin(x)

    @staticmethod
    def backward(ctx, grad):
        return 1.00001 * grad * torch.cos(*ctx.saved_tensors)


@gradfuzz.op("n,m", elementwise=True)
def ignores_strides(x):
    if not x.T.is_contiguous():
        return 2 * x
    return 2 * x.T.reshape(x.shape)


@gradfuzz.op("...", elementwise=True, name="faint")
class Faint(torch.autograd.Function):
    """Its slope has the wrong sign, and is far below any absolute floor."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return 1e-14 * torch.sin(x)

    @staticmethod
    def backward(ctx, grad):
        return -1e-14 * grad * torch.cos(*ctx.saved_tensors)
