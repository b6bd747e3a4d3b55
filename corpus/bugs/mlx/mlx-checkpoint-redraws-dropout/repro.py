"""wrong-derivative with dropout: g0[1] is 2, and should be 0

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx
from mlx import nn


def program(x0, x1, x2):
    def region_i0(i0, v1, x0, x1):
        v2 = nn.Dropout(0.5)(x0)
        return [v2]
    v1 = x2
    for i0 in [tensor(trip, 'int64') for trip in range(1)]:
        (v1,) = checkpoint(region_i0, i0, v1, x0, x1)
    v0 = v1
    return v0


def run():
    x0 = tensor([1.0, 1.0])
    x1 = tensor([1.0, 1.0])
    x2 = tensor([1.0, 1.0])
    u0 = tensor([1.0, 1.0])

    def function(x0):
        seed(650); v0 = program(x0, x1, x2)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])
    return g0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[1]
    right = 0.0
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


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


def seed(number):
    mx.random.seed(number)


def to_numpy(x):
    if x.dtype == mx.complex64:
        return np.array(x).astype(np.complex128)
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def vjp(function, primals, cotangents):
    return list(mx.vjp(function, primals, cotangents)[1])


def is_inexact(x):
    return bool(mx.issubdtype(x.dtype, mx.inexact))


def of_inexact(function, arguments):
    """A transform differentiates in all that it is passed, so indices and masks are bound."""

    def bound(*others):
        rest = iter(others)
        return function(*[next(rest) if is_inexact(x) else x for x in arguments])

    return bound, [x for x in arguments if is_inexact(x)]


def checkpoint(region, *arguments):
    bound, primals = of_inexact(region, arguments)
    return list(mx.checkpoint(bound)(*primals))


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
