"""exception with instance_norm, interpolate, sum: TypeError: call_vjp(): incompatible function
arguments. The following argument types are supported:

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle
import paddle.nn.functional as F


def program(x0, x1, x2):
    v0 = F.instance_norm(x0, weight=None, bias=None, eps=1.0)
    def body(i0, v3, v4):
        v5 = F.interpolate(x2, [1, 1], mode=mode_for(x2, 'nearest'), align_corners=False, antialias=False)
        v6 = paddle.sum(v5, axis=None)
        return [v6, v3]
    v1, v2 = for_loop(1, body, [x1, x1])
    return v0, v2


def answers(x0, x1, x2, u0, u1):
    leaves(x0, x1)
    v0, v2 = program(x0, x1, x2)
    g0, g1 = grad([v0, v2], [x0, x1], cotangents=[u0, u1])
    return [v0, v2, g0, g1]


def run():
    x0 = tensor([[[1.0, 1.0]]])
    x1 = tensor(1.0)
    x2 = tensor([[[[1.0]]]])
    u0 = tensor([[[1.0, 1.0]]])
    u1 = tensor(1.0)
    v0, v2, g0, g1 = compiled(answers, x0, x1, x2, u0, u1)(x0, x1, x2, u0, u1)


def check():
    run()
    print(f"Paddle {paddle.__version__}", "raises nothing.")
    return True


def configure(device):
    paddle.enable_static()
    paddle.set_device(device.replace("cuda", "gpu"))
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    return np.array(data, np.float64).astype(dtype)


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


def mode_for(x, mode):
    return ("linear", "bilinear", "trilinear")[x.ndim - 3] if mode == "linear" else mode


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


def as_list(values):
    return list(values) if isinstance(values, (list, tuple)) else [values]


def for_loop(trips, body, carried):
    start = paddle.full([], 0, "int64")
    return as_list(
        paddle.static.nn.while_loop(
            lambda i, *state: i < trips,
            lambda i, *state: [i + 1, *body(i, *state)],
            [start, *carried],
        )
    )[1:]


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
