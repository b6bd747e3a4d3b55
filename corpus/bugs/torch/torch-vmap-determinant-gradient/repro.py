"""wrong-derivative with select, logdet: g0[0, 0, 0, 1] is -2, and should be 0

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import torch


def inputs():
    x0 = torch.tensor([[[[1.0, 2.0], [0.0, 1.0]], [[-1.0, 2.0], [2.0, -1.0]]],
        [[[-0.5, -1.3], [1.6, 1.1]], [[0.5, 1.3], [-1.6, -1.1]]]], dtype=torch.float64,
        requires_grad=True)
    return x0


def program(x0):
    def row(x0):
        v0 = x0.select(0, 0)
        v1 = torch.logdet(v0)
        return [v0, v1]
    v0, v1 = per_sample(row, [0])(x0)
    return v1


def run():
    x0 = inputs()
    u0 = torch.tensor([1.0, 1.0], dtype=torch.float64)
    v1 = program(x0)
    (g0,) = grad([v1], [x0], cotangents=[u0])
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0 = inputs()
    x0 = x0 + s * torch.tensor([[[[0.0, 1.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 0.0]]],
        [[[0.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 0.0]]]], dtype=torch.float64)
    v1 = program(x0)
    return dot(elements(v1), [1.0, 1.0])


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[1]
    right = 0.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.5))
    return abs(got - right) <= 4.831690603168846e-13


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
