"""wrong-derivative with rrelu: g0 is 4.66241643710908e-310, and should be 1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F
from torch.utils import checkpoint as checkpointing


def program(x0, x1, x2):
    def region_i0(i0, v1, x0, x1):
        v2 = F.rrelu(x0, 0.125, 0.375, training=True)
        return [v2]
    v1 = x2
    for i0 in torch.arange(1):
        (v1,) = checkpoint(region_i0, i0, v1, x0, x1)
    v0 = v1
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor(1.0, dtype=torch.float64)
    x2 = torch.tensor(1.0, dtype=torch.float64)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    seed(302); v0 = program(x0, x1, x2)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return g0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 5.471179065352807e-13


def seed(number):
    torch.manual_seed(number)


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def checkpoint(region, *arguments):
    return list(checkpointing.checkpoint(region, *arguments, use_reentrant=False))


def elements(tensor):
    """A complex one gives its real part and then its imaginary part."""
    dense = tensor.detach().to_dense().cpu().clone()
    return [
        float(x)
        for x in (torch.view_as_real(dense) if dense.is_complex() else dense).flatten().tolist()
    ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if all(check() for _ in range(50)) else 1)
