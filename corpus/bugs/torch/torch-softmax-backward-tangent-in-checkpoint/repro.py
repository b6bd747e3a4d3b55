"""exception with softmax_backward_data, sum: RuntimeError: The following operation failed in
the TorchScript interpreter.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
from torch.autograd import forward_ad
from torch.utils import checkpoint as checkpointing


def program(x0, x1, x2):
    def region_i0(i0, v1, x0, x2):
        v2 = torch._softmax_backward_data(x0, x2, 0, x2.dtype)
        v3 = torch.sum(v2)
        return [v3]
    v1 = x1
    for i0 in torch.arange(1):
        (v1,) = checkpoint(region_i0, i0, v1, x0, x2)
    v0 = v1
    return v0


def run():
    x0 = torch.tensor([1.0], dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor(1.0, dtype=torch.float64)
    x2 = torch.tensor([1.0], dtype=torch.float64)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    u1 = torch.tensor([1.0], dtype=torch.float64)
    v0 = program(x0, x1, x2)
    (g0,) = grad([v0], [x0], cotangents=[u0])

    def function(x0):
        v0 = program(x0, x1, x2)
        (g0,) = grad([v0], [x0], cotangents=[u0], keep_graph=True)
        return [g0]

    (g1,) = jvp(function, [x0], tangents=[u1])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def jvp(function, primals, tangents):
    """The tangents of the function's results, by forward mode."""
    with forward_ad.dual_level():
        results = function(*map(forward_ad.make_dual, primals, tangents))
        return [None if y is None else forward_ad.unpack_dual(y).tangent for y in results]


def checkpoint(region, *arguments):
    return list(checkpointing.checkpoint(region, *arguments, use_reentrant=False))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
