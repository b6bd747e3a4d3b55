"""wrong-third-derivative with div: g2 is 0.00154304504394531, and should be
-0.0046296296296294

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import numpy as np
import mlx.core as mx


def inputs():
    x0 = tensor(1.0, 'float16')
    x1 = tensor(-6.0, 'float16')
    return x0, x1


def program(x0, x1):
    v0 = mx.divide(x0, x1)
    return v0


def run():
    x0, x1 = inputs()
    u0 = tensor(1.0, 'float16')
    u1 = tensor(1.0, 'float16')
    u2 = tensor(1.0, 'float16')

    def function(x1):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x1], cotangents=[u0])

    def function(x1):
        def function(x1):
            v0 = program(x0, x1)
            return [v0]

        (g0,) = vjp(function, [x1], cotangents=[u0])
        return [g0]

    (g1,) = vjp(function, [x1], cotangents=[u1])

    def function(x1):
        def function(x1):
            def function(x1):
                v0 = program(x0, x1)
                return [v0]

            (g0,) = vjp(function, [x1], cotangents=[u0])
            return [g0]

        (g1,) = vjp(function, [x1], cotangents=[u1])
        return [g1]

    (g2,) = vjp(function, [x1], cotangents=[u2])
    return g2


def perturbable(x0, x1):
    """The program with detached values held, and queried ones made movable."""
    v0 = mx.divide(x0, x1)
    return v0


def moved(s, t, u):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0, x1 = inputs()
    x0 = tensor(1.0)
    x1 = tensor(-6.0)
    x1 = x1 + s * tensor(1.0)
    x1 = x1 + t * tensor(1.0)
    x1 = x1 + u * tensor(1.0)
    v0 = perturbable(x0, x1)
    return dot(to_numpy(v0).ravel().view(float).tolist(), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[0]
    right = -0.004629629629629395
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.25, 0.25, 0.25))
    return abs(got - right) <= 0.00022640951039157298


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
