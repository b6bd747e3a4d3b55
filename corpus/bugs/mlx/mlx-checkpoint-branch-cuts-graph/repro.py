"""wrong-second-derivative with gt, sin: g1 is -0.56072828148898, and should be
-0.778395788418109

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import numpy as np
import mlx.core as mx


def inputs():
    x0 = tensor(1.0)
    x1 = tensor(0.5)
    x2 = tensor(1.0)
    return x0, x1, x2


def program(x0, x1, x2):
    def region_i0(i0, v1, x1, x2):
        v2 = mx.greater(v1, x1)
        if v2:
            v4 = mx.sin(v1)
            v3 = v4
        else:
            v3 = x2
        return [v3]
    v1 = x0
    for i0 in [tensor(trip, 'int64') for trip in range(2)]:
        (v1,) = checkpoint(region_i0, i0, v1, x1, x2)
    v0 = v1
    return v0


def run():
    x0, x1, x2 = inputs()
    u0 = tensor(1.0)
    u1 = tensor(1.0)

    def function(x0):
        v0 = program(x0, x1, x2)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])

    def function(x0):
        def function(x0):
            v0 = program(x0, x1, x2)
            return [v0]

        (g0,) = jvp(function, [x0], tangents=[u0])
        return [g0]

    (g1,) = vjp(function, [x0], cotangents=[u1])
    return g1


def moved(s, t):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0, x1, x2 = inputs()
    x0 = x0 + s * tensor(1.0)
    x0 = x0 + t * tensor(1.0)
    v0 = program(x0, x1, x2)
    return dot(to_numpy(v0).ravel().tolist(), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = -0.7783957884181089
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.0625, 0.0625))
    return abs(got - right) <= 4.0232541912172854e-10


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    doubles = mx.array(np.array(data, np.float64), mx.float64)
    return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")), stream=mx.cpu)


def to_numpy(x):
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def vjp(function, primals, cotangents):
    return list(mx.vjp(function, primals, cotangents)[1])


def jvp(function, primals, tangents):
    return list(mx.jvp(function, primals, tangents)[1])


def checkpoint(region, *arguments):
    """mx.checkpoint differentiates in all that it is passed, so it gets only the reals."""
    is_real = [mx.issubdtype(x.dtype, mx.floating) for x in arguments]

    def of_reals(*reals):
        rest = iter(reals)
        return region(*[next(rest) if real else x for x, real in zip(arguments, is_real)])

    return list(mx.checkpoint(of_reals)(*[x for x, real in zip(arguments, is_real) if real]))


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
