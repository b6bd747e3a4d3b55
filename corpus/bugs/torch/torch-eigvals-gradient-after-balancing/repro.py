"""wrong-derivative with eigvals: g0[1, 0] is -0.0704428420757862, and should be
-0.0704428336783457

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import torch


def inputs():
    x0 = torch.tensor([[2.0, 1.0, -21.0], [-1e-16, 0.0, 0.0], [2.0, 2.0, 2.0]],
        dtype=torch.float64, requires_grad=True)
    return x0


def program(x0):
    v0 = in_order(torch.linalg.eigvals(x0))
    return v0


def run():
    x0 = inputs()
    u0 = torch.tensor([2.0+2.0j, 2.0+2.0j, 2.0+1.0j], dtype=torch.complex128)
    v0 = program(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0 = inputs()
    x0 = x0 + s * torch.tensor([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]],
        dtype=torch.float64)
    v0 = program(x0)
    return dot(elements(v0), [2.0, 2.0, 2.0, 2.0, 2.0, 1.0])


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[3]
    right = -0.07044283367834572
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.25))
    return abs(got - right) <= 3.5315772282464485e-10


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
    """A complex one gives its real part and then its imaginary part."""
    dense = tensor.detach().to_dense().cpu().clone()
    return [
        float(x)
        for x in (torch.view_as_real(dense) if dense.is_complex() else dense).flatten().tolist()
    ]


def order_of(eigenvalues):
    return (eigenvalues.real + eigenvalues.imag / 2).argsort()


def in_order(eigenvalues):
    return eigenvalues.gather(-1, order_of(eigenvalues))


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
