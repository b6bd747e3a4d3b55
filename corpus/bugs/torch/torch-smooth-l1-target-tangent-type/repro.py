"""wrong-shape with smooth_l1_loss: g1 is f64[], and should be f32[]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F
from torch.autograd import forward_ad


def program(x0, x1):
    v0 = F.smooth_l1_loss(x0, x1)
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor(1.0, dtype=torch.float32, requires_grad=True)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    u1 = torch.tensor(1.0, dtype=torch.float64)
    v0 = program(x0, x1)
    (g0,) = grad([v0], [x1], cotangents=[u0])

    def function(x0):
        v0 = program(x0, x1)
        (g0,) = grad([v0], [x1], cotangents=[u0], keep_graph=True)
        return [g0]

    (g1,) = jvp(function, [x0], tangents=[u1])
    return g1


def check():
    result = run()
    right = [], torch.float32
    got = right if result is None else (list(result.shape), result.dtype)
    print(f"PyTorch {torch.__version__}", "gives", *got)
    print("The right shape and type are", *right)
    return got == right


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


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
