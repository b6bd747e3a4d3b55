"""wrong-derivative with spectral_norm: g0[0, 0] is nan, and should be 0.408248290463863

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import numpy as np
import paddle


def inputs():
    x0 = tensor([[1.0, 1.0], [1.0, 1.0], [1.0, 1.0]])
    return x0


def program(x0):
    v0 = paddle.linalg.matrix_norm(x0, 2)
    return v0


def answers(x0, u0):
    leaves(x0)
    v0 = program(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return [v0, g0]


def run():
    x0 = inputs()
    u0 = tensor(1.0)
    v0, g0 = compiled(answers, x0, u0)(x0, u0)
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0 = inputs()
    x0 = x0 + s * tensor([[1.0, 0.0], [0.0, 0.0], [0.0, 0.0]])
    v0 = compiled(program, x0)(x0)
    return dot(to_numpy(v0).ravel().tolist(), [1.0])


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 0.40824829046386313
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.0625))
    return abs(got - right) <= 4.526192428018872e-11


def configure(device):
    paddle.enable_static()
    paddle.set_device(device.replace("cuda", "gpu"))
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    return np.array(data, np.float64).astype(dtype)


def to_numpy(x):
    return np.asarray(x, np.float64)


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """paddle.static.gradients, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and not y.stop_gradient]
    if not pairs:
        return [None] * len(inputs)
    ys, us = distinct(pairs)
    return list(paddle.static.gradients(ys, inputs, us))


def distinct(pairs):
    """Paddle takes an output only once, so its cotangents are summed."""
    outputs = []
    cotangents = []
    for y, u in pairs:
        same = [i for i, other in enumerate(outputs) if y is other]
        if same:
            cotangents[same[0]] = cotangents[same[0]] + u
        else:
            outputs.append(y)
            cotangents.append(u)
    return outputs, cotangents


def compiled(function, *examples):
    """Builds a Program from the function. An Executor has no way to run it eagerly."""
    names = [f"feed_{number}" for number in range(len(examples))]
    graph = paddle.static.Program()
    with paddle.static.program_guard(graph, paddle.static.Program()):
        built = function(
            *[paddle.static.data(n, x.shape, x.dtype) for n, x in zip(names, examples)]
        )
    several = isinstance(built, (list, tuple))
    wanted = built if several else [built]
    executor = paddle.static.Executor()

    def call(*arguments):
        fetch = [value for value in wanted if value is not None]
        feed = dict(zip(names, arguments))
        found = iter(executor.run(graph, feed, fetch, scope=scope) if fetch else [])
        results = [None if value is None else next(found) for value in wanted]
        return results if several else results[0]

    scope = paddle.static.Scope()
    return call


def leaves(*values):
    for value in values:
        value.stop_gradient = False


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
