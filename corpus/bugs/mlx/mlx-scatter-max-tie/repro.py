"""wrong-derivative with scatter_reduce: g0[0] is 2, and should be 1

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import numpy as np
import mlx.core as mx


def inputs():
    x0 = tensor([1.0])
    x1 = tensor([0], 'int64')
    return x0, x1


def program(x0, x1):
    v0 = reduce_at(x0, positions(x1, 0), x0, 'amax', True)
    return v0


def run():
    x0, x1 = inputs()
    u0 = tensor([1.0])

    def function(x0):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0, x1 = inputs()
    x0 = x0 + s * tensor([1.0])
    v0 = program(x0, x1)
    return dot(to_numpy(v0).ravel().tolist(), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 1.0
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.25))
    return abs(got - right) <= 5.471179065352807e-13


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    """Only the CPU has float64."""
    with mx.stream(mx.cpu):
        doubles = mx.array(np.array(data, np.float64), mx.float64)
        return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")))


def to_numpy(x):
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def vjp(function, primals, cotangents):
    return list(mx.vjp(function, primals, cotangents)[1])


def coordinates(index, axis):
    """An index array for each axis, where `index` is the one for `axis`."""
    grid = list(np.indices(tuple(index.shape)))
    grid[axis] = index
    return tuple(grid)


def neutral(reduce):
    """What a scatter's target must hold to count for nothing."""
    return {"sum": 0.0, "prod": 1.0, "amax": -math.inf, "amin": math.inf}[reduce]


def positions(index, axis):
    return tuple(map(mx.array, coordinates(index, axis)))


def assigned(x, where, source):
    y = mx.array(x)
    y[where] = source
    return y


def reduce_at(x, where, source, reduce, include_self):
    at = (x if include_self else assigned(x, where, neutral(reduce))).at[where]
    combine = {"sum": at.add, "prod": at.multiply, "amax": at.maximum, "amin": at.minimum}
    return combine[reduce](source)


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
