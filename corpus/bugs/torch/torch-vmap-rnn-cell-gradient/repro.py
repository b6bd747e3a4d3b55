"""exception with rnn_relu_cell: RuntimeError: output with shape [1, 1] doesn't match the
broadcast shape [1, 1, 1]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3, x4, x5):
    def row(x0, x1, x2, x5, x3, x4):
        v0 = torch.rnn_relu_cell(x0, x1, x2, x5, x3, x4)
        return [v0]
    (v0,) = per_sample(row, [1, None, None, None, None, None])(x0, x1, x2, x5, x3, x4)
    return v0


def run():
    x0 = torch.tensor([[[1.0]]], dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor([[1.0]], dtype=torch.float64)
    x2 = torch.tensor([[1.0]], dtype=torch.float64)
    x3 = torch.tensor([1.0], dtype=torch.float64)
    x4 = torch.tensor([1.0], dtype=torch.float64)
    x5 = torch.tensor([[1.0]], dtype=torch.float64)
    u0 = torch.tensor([[[1.0]]], dtype=torch.float64)
    v0 = program(x0, x1, x2, x3, x4, x5)
    (g0,) = grad([v0], [x0], cotangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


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


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
