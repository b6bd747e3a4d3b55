"""wrong-derivative with clone, logsumexp: g0[0, 0] is 0.622459352016449, and should be
0.622459331201855

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import numpy as np
import mlx.core as mx


def inputs():
    x0 = tensor([[2.0], [1.5]])
    return x0


def program(x0):
    def row(x0):
        v0 = mx.array(x0)
        v1 = mx.logsumexp(v0, axis=None)
        return [v0, v1]
    v0, v1 = per_sample(row, [1])(x0)
    return v1


def run():
    x0 = inputs()
    u0 = tensor([1.0])

    def function(x0):
        v1 = program(x0)
        return [v1]

    (g0,) = vjp(function, [x0], cotangents=[u0])
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0 = inputs()
    x0 = x0 + s * tensor([[1.0], [0.0]])
    v1 = program(x0)
    return dot(to_numpy(v1).ravel().view(float).tolist(), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[0]
    right = 0.6224593312018546
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.125))
    return abs(got - right) <= 7.854569173666881e-12


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    """Only the CPU has float64."""
    if dtype == "complex128":
        raise NotImplementedError("MLX has no complex128")
    if dtype == "complex64":
        return mx.array(np.array(data, np.complex64))
    with mx.stream(mx.cpu):
        doubles = mx.array(np.array(data, np.float64), mx.float64)
        return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")))


def to_numpy(x):
    if x.dtype == mx.complex64:
        return np.array(x).astype(np.complex128)
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def vjp(function, primals, cotangents):
    return list(mx.vjp(function, primals, cotangents)[1])


def vmap(function, axes):
    mapped = mx.vmap(function, tuple(axes))
    return mapped


def is_inexact(x):
    return bool(mx.issubdtype(x.dtype, mx.inexact))


def of_inexact(function, arguments):
    """A transform differentiates in all that it is passed, so indices and masks are bound."""

    def bound(*others):
        rest = iter(others)
        return function(*[next(rest) if is_inexact(x) else x for x in arguments])

    return bound, [x for x in arguments if is_inexact(x)]


def per_sample(function, axes):
    """A vmap whose backward pass takes a gradient for each row, and sums the shared ones."""

    def gradients(row, cotangents):
        def loss(*arguments):
            pairs = zip(function(*arguments), cotangents)
            return sum(
                ((y * u.conj()).real.sum() for y, u in pairs if is_inexact(y)), mx.array(0.0)
            )

        bound, primals = of_inexact(loss, row)
        return list(mx.grad(lambda xs: bound(*xs))(primals))

    def backward(arguments, cotangents, _):
        rows = iter(mx.vmap(gradients, (list(axes), 0))(arguments, cotangents))
        return [
            (next(rows).sum(0) if axis is None else mx.moveaxis(next(rows), 0, axis))
            if is_inexact(x)
            else mx.zeros_like(x)
            for x, axis in zip(arguments, axes)
        ]

    mapped = mx.custom_function(lambda arguments: vmap(function, axes)(*arguments))
    mapped.vjp(backward)
    return lambda *arguments: list(mapped(list(arguments)))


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
    configure('cpu')
    sys.exit(0 if check() else 1)
