"""wrong-derivative with conv_transpose1d: g0[0, 6, 0] is -2.59614842926741e+34, and should be
0

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import torch
import torch.nn.functional as F


def inputs():
    x0 = torch.tensor([[[1.0]]], dtype=torch.bfloat16)
    x1 = torch.full([1, 16, 3], 1.0, dtype=torch.bfloat16, requires_grad=True)
    return x0, x1


def program(x0, x1):
    v0 = F.conv_transpose1d(x0, x1, None, stride=[2], padding=[1], dilation=[1], output_padding=[0])
    return v0


def run():
    x0, x1 = inputs()
    u0 = torch.full([1, 16, 1], 1.0, dtype=torch.bfloat16)
    v0 = program(x0, x1)
    (g0,) = grad([v0], [x1], cotangents=[u0])
    return g0


def perturbable(x0, x1):
    """The program with detached values held, and queried ones made movable."""
    v0 = F.conv_transpose1d(x0, x1, None, stride=[2], padding=[1], dilation=[1], output_padding=[0])
    return v0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0, x1 = inputs()
    x0 = torch.tensor([[[1.0]]], dtype=torch.float64)
    x1 = torch.full([1, 16, 3], 1.0, dtype=torch.float64)
    x1 = x1 + s * torch.tensor([[[0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0],
        [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0],
        [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0],
        [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]], dtype=torch.float64)
    v0 = perturbable(x0, x1)
    return dot(elements(v0), [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0,
        1.0, 1.0, 1.0])


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[18]
    right = 0.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.25))
    return abs(got - right) <= 1.1500813600643066e-05


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


def dot(values, weights):
    return math.fsum(value * weight for value, weight in zip(values, weights) if weight != 0)


def derivative(function, *steps):
    """At 0, once in each argument: central differences, with Richardson extrapolation."""
    table = []
    for scale in (1, 1 / 2, 1 / 4, 1 / 8):
        corners = itertools.product(*[(scale * step, -scale * step) for step in steps])
        table.append(math.fsum(function(*at) / math.prod(2 * h for h in at) for at in corners))
    for gain in (4, 16, 64):
        table = [(gain * fine - coarse) / (gain - 1) for coarse, fine in zip(table, table[1:])]
    return table[0]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if all(check() for _ in range(50)) else 1)
