"""exception with clone, neg: PreconditionNotMetError: Tensor holds no memory. Call
Tensor::mutable_data firstly.

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1):
    v0 = paddle.clone(x0)
    def body(i0, v3, v4):
        return [x1, v3]
    v1, v2 = for_loop(1, body, [v0, v0])
    v5 = paddle.neg(v0)
    return v5


def answers(x0, x1):
    leaves()
    v5 = program(x0, x1)
    return [v5]


def run():
    x0 = tensor(1.0)
    x1 = tensor(1.0)
    (v5,) = compiled(answers, x0, x1)(x0, x1)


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
