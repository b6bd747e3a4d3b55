"""wrong-second-derivative with cdist: g2[0, 0] is -1, and should be 0

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import torch


def inputs():
    x0 = torch.tensor([[1.0]], dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor([[2.0]], dtype=torch.float64, requires_grad=True)
    return x0, x1


def program(x0, x1):
    v0 = torch.cdist(x1, x0, p=2.0)
    return v0


def run():
    x0, x1 = inputs()
    u0 = torch.tensor([[1.0]], dtype=torch.float64)
    u1 = torch.tensor([[1.0]], dtype=torch.float64)
    u2 = torch.tensor([[2.0]], dtype=torch.float64)
    v0 = program(x0, x1)
    (g0,) = grad([v0], [x0], cotangents=[u0], keep_graph=True, create_graph=True)

    def query(u1):
        (g1,) = grad([g0], [x1], cotangents=[u1])
        return [g1]

    [g1], [g2] = batched(query, [u1], [u2])
    return g2


def moved(s, t):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0, x1 = inputs()
    x1 = x1 + s * torch.tensor([[1.0]], dtype=torch.float64)
    x0 = x0 + t * torch.tensor([[2.0]], dtype=torch.float64)
    v0 = program(x0, x1)
    return dot(elements(v0), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 0.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.03125, 0.0078125))
    return abs(got - right) <= 2.8112966487737156e-08


def batched(query, *rows):
    """The query's results for each row of directions, by one vmap."""
    is_none = []

    def present(*directions):
        results = query(*directions)
        is_none.extend(y is None for y in results)
        return [*(y for y in results if y is not None), directions[0]]

    found = iter(torch.vmap(present)(*map(torch.stack, zip(*rows))))
    columns = [[None] * len(rows) if none else next(found) for none in is_none]
    return [[column[row] for column in columns] for row in range(len(rows))]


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
