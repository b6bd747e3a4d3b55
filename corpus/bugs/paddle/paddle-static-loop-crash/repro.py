"""crash with

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import faulthandler
import subprocess
import sys

import numpy as np
import paddle


def program(x0, x1, x2, x3):
    def body(i0, v1):
        return [x1, x2]
    (v0,) = while_loop(1, body, x3, [x0])
    return v0


def answers(x0, x1, x2, x3, u0):
    leaves(x0)
    v0 = program(x0, x1, x2, x3)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return [v0, g0]


def run():
    x0 = tensor(1.0)
    x1 = tensor(True, 'bool')
    x2 = tensor(1.0)
    x3 = tensor(True, 'bool')
    u0 = tensor(1.0)
    v0, g0 = compiled(answers, x0, x1, x2, x3, u0)(x0, x1, x2, x3, u0)


def check():
    return survives(run, seconds=20.0)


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
    outputs: Tensors = []
    cotangents: Tensors = []
    for y, u in pairs:
        same = [i for i, other in enumerate(outputs) if is_same(y, other)]
        if same:
            cotangents[same[0]] = cotangents[same[0]] + u
        else:
            outputs.append(y)
            cotangents.append(u)
    return outputs, cotangents


def is_same(x, y):
    """An op that changes nothing may give its operand in a new Python object."""
    return bool(x.name == y.name if paddle.in_dynamic_mode() else x.is_same(y))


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


def while_loop(limit, body, go_on, carried):
    start = paddle.full([], 0, "int64")
    return as_list(
        paddle.static.nn.while_loop(
            lambda i, going, *state: paddle.logical_and(i < limit, going),
            lambda i, going, *state: [i + 1, *body(i, *state)],
            [start, go_on, *carried],
        )
    )[2:]


def survives(function, seconds):
    """Calls the function in a new process, which must not die, hang or raise."""
    orderly = 42
    if sys.argv[1:] != ["child"]:
        status = subprocess.run([sys.executable, sys.argv[0], "child"]).returncode
        print("It ended in good order." if status == orderly else f"It died, with status {status}.")
        return status == orderly
    faulthandler.enable()
    faulthandler.dump_traceback_later(seconds, exit=True)
    function()
    faulthandler.cancel_dump_traceback_later()
    sys.exit(orderly)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if all(check() for _ in range(50)) else 1)
