"""wrong-derivative with binary_cross_entropy: g0 is -1000000003995.8, and should be -1e+30

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import torch
import torch.nn.functional as F


def inputs():
    x0 = torch.tensor(1e-30, dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor(1.0, dtype=torch.float64)
    return x0, x1


def program(x0, x1):
    v0 = F.binary_cross_entropy(x0, x1, weight=None)
    return v0


def run():
    x0, x1 = inputs()
    u0 = torch.tensor(1.0, dtype=torch.float64)
    v0 = program(x0, x1)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0, x1 = inputs()
    x0 = x0 + s * torch.tensor(1.0, dtype=torch.float64)
    v0 = program(x0, x1)
    return dot(elements(v0), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = -9.999999999999999e+29
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 4.930380657631324e-32))
    return abs(got - right) <= 7.996883265239632e+20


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
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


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
    sys.exit(0 if check() else 1)
