"""wrong-value with cov: v0[1, 1] is 1.58827524632215, and should be 2.33333333333333

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0):
    v0 = paddle.linalg.cov(x0, ddof=True)
    return v0


def answers(x0):
    leaves()
    v0 = program(x0)
    return [v0]


def run():
    x0 = tensor([[100000001.0, 100000002.0, 100000004.0],
        [100000001.0, 100000003.0, 100000004.0]])
    (v0,) = compiled(answers, x0)(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[3]
    right = 2.3333333333333335
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 1.3569417843598434e-05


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
