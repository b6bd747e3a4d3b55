"""wrong-value with column_stack, cosine_similarity: v1[0] is 1048576, and should be 1

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle
import paddle.nn.functional as F


def program(x0, x1, x2, x3):
    v0 = paddle.column_stack([x2, x3, x0])
    v1 = F.cosine_similarity(v0, x1, axis=0, eps=9.5367431640625e-07)
    return v1


def answers(x0, x1, x2, x3):
    leaves()
    v1 = program(x0, x1, x2, x3)
    return [v1]


def run():
    x0 = tensor(1.0)
    x1 = tensor([[1.0, 1.0, 1.0]])
    x2 = tensor(1.0)
    x3 = tensor(1.0)
    (v1,) = compiled(answers, x0, x1, x2, x3)(x0, x1, x2, x3)
    return v1


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 1.0
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 6.5281113847962e-14


def configure(device):
    paddle.enable_static()
    paddle.set_device(device.replace("cuda", "gpu"))
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    return np.array(data, np.float64).astype(dtype)


def to_numpy(x):
    return np.asarray(x, np.float64)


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


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
