"""wrong-derivative with add: g0 is 1, and should be 2

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import torch


def inputs():
    x0 = torch.tensor(1.0, dtype=torch.float64)
    x1 = torch.tensor(True, dtype=torch.bool)
    x2 = torch.tensor(True, dtype=torch.bool)
    x3 = torch.tensor(1.0, dtype=torch.float64)
    x4 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    x5 = torch.tensor(1.0, dtype=torch.float64)
    return x0, x1, x2, x3, x4, x5


def program(x0, x1, x2, x3, x4, x5):
    def body(i0, v2, v3):
        v4 = torch.add(v2, x4)
        return [x2, v4, x5]
    v0, v1 = while_loop(2, body, x1, [x0, x3])
    return v0


def run():
    x0, x1, x2, x3, x4, x5 = inputs()
    u0 = torch.tensor(1.0, dtype=torch.float64)
    v0 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1, x2, x3, x4, x5)
    (g0,) = grad([v0], [x4], cotangents=[u0])
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0, x1, x2, x3, x4, x5 = inputs()
    x4 = x4 + s * torch.tensor(1.0, dtype=torch.float64)
    v0 = program(x0, x1, x2, x3, x4, x5)
    return dot(elements(v0), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 2.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.25))
    return abs(got - right) <= 3.3963942769333023e-12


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


def compiled(function, **options):
    """The function as one graph. It raises rather than run eagerly."""

    def traced(*arguments):
        return function(*arguments), torch.compiler.is_compiling()

    # A full reset would also drop what shape inference has cached.
    torch._dynamo.reset_code_caches()
    optimized = torch.compile(traced, **{"fullgraph": True, "dynamic": False, **options})

    def call(*arguments):
        results, was_compiled = optimized(*arguments)
        if not was_compiled:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


def owned(tensors):
    """torch.cond takes only results that alias nothing, with the same strides on both sides."""
    return tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors)


def while_loop(limit, body, go_on, carried):
    state = torch.while_loop(
        lambda counter, going, *state: (counter < limit) & going,
        lambda counter, going, *state: (counter + 1, *owned(body(counter, *state))),
        (go_on.new_zeros([], dtype=torch.int64), *owned([go_on, *carried])),
    )
    return list(state[2:])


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
