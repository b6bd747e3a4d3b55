"""wrong-derivative with normalize: g0[0] is nan, and should be 1048576

Found by gradfuzz in tinygrad 0.14.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import importlib
import itertools
import math
import sys

import numpy as np
import importlib.metadata
import tinygrad


def inputs():
    x0 = tensor([0.0])
    return x0


def program(x0):
    v0 = x0.normalize(2.0, 0, 9.5367431640625e-07)
    return v0


def answers(x0, u0):
    v0 = program(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return [v0, g0]


def run():
    x0 = inputs()
    u0 = tensor([1.0])
    v0, g0 = compiled(answers, x0, u0)(x0, u0)
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0 = inputs()
    x0 = x0 + s * tensor([1.0])
    v0 = compiled(program, x0)(x0)
    return dot(to_numpy(v0).ravel().tolist(), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 1048576.0
    print(f"tinygrad {importlib.metadata.version('tinygrad')}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 2.384185791015625e-07))
    return abs(got - right) <= 1.345761120319373e-07


def configure(device):
    name = device.upper()
    # In a string, what follows the colon would name a renderer.
    target = tinygrad.helpers.Target(device=name) if ":" in name else name
    tinygrad.Context(DEV=target, ALLOW_TF32=0).__enter__()


def tensor(data, dtype="float64"):
    if dtype == "bfloat16":
        return tensor(data, "float32").cast(dtype).realize()
    return tinygrad.Tensor(np.array(data, np.float64).astype(dtype)).realize()


def to_numpy(x):
    return np.asarray(x.numpy(), np.float64)


def compiled(function, *examples):
    """Realizes all results in one schedule. One that was realized early would have no gradient."""

    def call(*arguments):
        results = function(*arguments)
        if results is not None:
            tinygrad.Tensor.realize(*(results if isinstance(results, (list, tuple)) else [results]))
        return results

    return call


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """Tensor.gradient, summed over the outputs."""
    each = [y.gradient(*inputs, gradient=u) for y, u in zip(outputs, cotangents)]
    return [sum(terms[1:], terms[0]) for terms in zip(*each)]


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
