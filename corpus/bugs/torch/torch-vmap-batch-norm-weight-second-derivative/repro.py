"""wrong-second-derivative with batch_norm: g1[0, 0] is 1, and should be 0

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import torch
import torch.nn.functional as F


def inputs():
    x0 = torch.tensor([[1.0], [1.0]], dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor([[1.0]], dtype=torch.float64, requires_grad=True)
    return x0, x1


def program(x0, x1):
    def row(x0, x1):
        v0 = F.batch_norm(x0, None, None, weight=x1, bias=None, training=True, eps=1.0)
        return [v0]
    (v0,) = per_sample(row, [None, 0])(x0, x1)
    return v0


def run():
    x0, x1 = inputs()
    u0 = torch.tensor([[[1.0], [1.0]]], dtype=torch.float64)
    u1 = torch.tensor([[1.0]], dtype=torch.float64)
    v0 = program(x0, x1)
    (g0,) = grad([v0], [x1], cotangents=[u0], keep_graph=True, create_graph=True)
    (g1,) = grad([g0], [x0], cotangents=[u1])
    return g1


def moved(s, t):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0, x1 = inputs()
    x0 = x0 + s * torch.tensor([[1.0], [0.0]], dtype=torch.float64)
    x1 = x1 + t * torch.tensor([[1.0]], dtype=torch.float64)
    v0 = program(x0, x1)
    return dot(elements(v0), [1.0, 1.0])


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 0.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.25, 0.25))
    return abs(got - right) <= 1.4931239535394856e-10


def vmap(function, axes):
    mapped = torch.vmap(function, tuple(axes))
    return mapped


def is_inexact(tensor):
    return bool(tensor.is_floating_point() or tensor.is_complex())


def per_sample(function, axes):
    """A vmap whose backward pass takes a gradient for each row, and sums the shared ones."""

    def gradients(arguments, cotangents, places):
        def of_some(*some):
            given = dict(zip(places, some))
            results = function(*[given.get(i, x) for i, x in enumerate(arguments)])
            return [y for y in results if is_inexact(y)]

        _, pull_back = torch.func.vjp(of_some, *[arguments[i] for i in places])
        return list(pull_back([u for u in cotangents if is_inexact(u)]))

    class PerSample(torch.autograd.Function):  # type: ignore[misc]
        generate_vmap_rule = True

        @staticmethod
        def forward(*arguments):
            return tuple(y.clone() for y in vmap(function, axes)(*arguments))

        @staticmethod
        def setup_context(context, inputs, output):
            context.save_for_backward(*inputs)

        @staticmethod
        def backward(context, *cotangents):
            places = [i for i, needs in enumerate(context.needs_input_grad) if needs]
            rows = torch.vmap(gradients, (list(axes), 0))(
                list(context.saved_tensors), list(cotangents), places=places
            )
            found = {
                i: g.sum(0) if axes[i] is None else g.movedim(0, axes[i])
                for i, g in zip(places, rows)
            }
            return tuple(map(found.get, range(len(axes))))

    apply = PerSample.apply
    return apply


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
