"""modified-input with lt, neg: u0 is -1, and should be 1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3):
    v0 = torch.lt(x3, x0)
    def then():
        return [x2]
    def otherwise():
        v2 = torch.neg(x1)
        return [v2]
    (v1,) = branch(v0, then, otherwise)
    return v1


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64)
    x1 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    x2 = torch.tensor(1.0, dtype=torch.float64)
    x3 = torch.tensor(1.0, dtype=torch.float64)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    v1 = compiled(program, x0, x1, x2, x3)(x0, x1, x2, x3)
    (g0,) = grad([v1], [x1], cotangents=[u0])
    return u0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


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


def compiled(function, *examples, **options):
    """The function as one graph. It raises rather than run eagerly."""

    def traced(*arguments):
        return function(*arguments), torch.compiler.is_compiling()

    torch.compiler.reset()
    optimized = torch.compile(traced, fullgraph=True, dynamic=False, **options)

    def call(*arguments):
        results, was_compiled = optimized(*arguments)
        if not was_compiled:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


def owned(tensors):
    """torch.cond takes only results that alias nothing, with the same strides on both sides."""
    return tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors)


def branch(condition, then, otherwise):
    return list(torch.cond(condition, lambda: owned(then()), lambda: owned(otherwise()), ()))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
