"""The backward contract. Each fault shows in one situation, and so does the snippet for it."""

import textwrap

import pytest
import torch

from custom_ops import custom, failure
from gradfuzz import check


def product(fault):
    """Of two inputs, with their sum as a second output."""
    workspace = {}

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.set_materialize_grads(fault != "absent")
            ctx.save_for_backward(a, b)
            ctx.save_for_forward(a, b)
            ctx.copy = workspace["copy"] = b.clone()
            y, total = a * b, a + b
            if fault == "forward writes":
                a.data += 1
                ctx.shift = 1
            if fault == "shared output":
                y = workspace.setdefault(y.dtype, y).detach().copy_(y).data
            return y, total

        @staticmethod
        def jvp(ctx, v, w):
            a, b = ctx.saved_tensors
            a = a - getattr(ctx, "shift", 0)
            return v * b + (0 if fault == "tangent" else a * w), v + w

        @staticmethod
        def backward(ctx, u, of_sum):
            a, b = ctx.saved_tensors
            a = a - getattr(ctx, "shift", 0)
            if fault == "packed" or (fault == "broadcast" and 0 in u.stride()):
                u = u.as_strided(u.shape, (u.shape[1], 1))
            if fault == "view":
                u = u.view(-1).view(u.shape)
            if fault == "ones" and (u == 1).all():
                u = -u
            if fault == "zeros" and u[0, 0] == 0:
                u = 0 * u
            if fault == "workspace":
                b = workspace["copy"]
            if fault == "private copy":
                b = ctx.copy.clone()
                ctx.copy *= u
            da, db = u * b + of_sum, u * a + of_sum
            if fault == "subset" and not ctx.needs_input_grad[0]:
                db = u * a
            if fault == "cotangent":
                u.data.copy_(u * 2)
            if fault == "saved":
                b.data.copy_(db)
            if fault == "empty":
                # Only a NaN gets through, so that what was in the memory plays no other part.
                is_poisoned = torch.are_deterministic_algorithms_enabled()
                da = da + torch.empty_like(da) if is_poisoned else da
            return da, db

    return Product.apply


def inputs(dtype=torch.float32):
    return [torch.randn(4, 6).to(dtype).requires_grad_() for _ in range(2)]


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_right_kernel_keeps_it(dtype):
    assert check(product(None), *inputs(dtype))


@pytest.mark.parametrize("reference", [None, lambda a, b: (a * b, a + b)])
@pytest.mark.parametrize(
    ("fault", "situation", "words"),
    [
        ("packed", "strided-cotangent", "wrong when the cotangent is transposed"),
        ("view", "strided-cotangent", "an error is raised when the cotangent is transposed"),
        ("broadcast", "broadcast-cotangent", "is broadcast along all axes"),
        ("ones", "ones-cotangent", "is all ones"),
        ("zeros", "zero-cotangent", "one half of the cotangent is zero"),
        ("absent", "absent-cotangent", r"only output[0] is used"),
        ("subset", "input-subset", "required only for input 1"),
        ("private copy", "second-backward", "a second backward pass"),
        ("workspace", "two-forwards", "a second forward pass comes before"),
        ("shared output", "two-forwards", "writes over output[0] of the first"),
        ("cotangent", "writes-cotangent", "writes over the cotangent of output[0]"),
        ("forward writes", "writes-input", "the forward pass writes to input 0"),
        ("saved", "writes-saved", "the backward pass writes to input 1"),
        ("empty", "uninitialized-memory", "read before it is written"),
        ("tangent", "forward-mode", "wrong in forward mode"),
    ],
)
def test_a_breach_is_named_shown_and_can_be_allowed(fault, situation, words, reference):
    fn, given = product(fault), inputs(torch.float64 if fault == "tangent" else torch.float32)
    error = failure(fn, *given, order=1, reference=reference)
    assert error.result.situation == situation
    assert words in str(error)
    allow = "second-backward" if fault == "saved" else situation
    assert check(fn, *given, order=1, reference=reference, allow=[allow])

    shown = str(error).partition("This shows it:\n")[2].rpartition("\n  If the function")[0]
    try:
        exec(textwrap.dedent(shown), {"torch": torch, "fn": product(None), "inputs": given})
        with pytest.raises((AssertionError, RuntimeError, TypeError)):
            exec(textwrap.dedent(shown), {"torch": torch, "fn": fn, "inputs": given})
    finally:
        torch.use_deterministic_algorithms(False)


def test_a_second_backward_pass_may_be_refused():
    class Reusing(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x.cos())
            return x.sin()

        @staticmethod
        def backward(ctx, u):
            return ctx.saved_tensors[0].mul_(u)

    assert "second backward pass is refused" in check(Reusing.apply, inputs()[0], order=1).message


def test_a_cotangent_also_comes_with_the_strides_of_its_output():
    def backward(x, u):
        return u.transpose(1, 2).contiguous().mul_(2)

    rotary = custom(lambda x: (2 * x).transpose(1, 2), backward)
    error = failure(rotary, torch.randn(2, 3, 4, 5), order=1)
    assert error.result.situation == "writes-cotangent"
