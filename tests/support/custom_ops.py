"""Small custom ops for the tests of `gradfuzz.check`."""

import pytest
import torch

from gradfuzz import GradientError, check


def custom(forward, backward):
    """An op whose `backward` takes the inputs and then the cotangents."""

    class Op(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            return forward(*inputs)

        @staticmethod
        def backward(ctx, *cotangents):
            return backward(*ctx.saved_tensors, *cotangents)

    return Op.apply


def scaled(x, factor):
    """The identity, with a gradient that is off by a factor."""
    return custom(torch.clone, lambda _, u: u * factor)(x)


def failure(*arguments, **options):
    with pytest.raises(GradientError) as caught:
        check(*arguments, **options)
    return caught.value
