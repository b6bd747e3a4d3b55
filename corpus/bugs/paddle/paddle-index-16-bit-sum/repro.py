"""wrong-derivative with index: g0[0, 0] is -27.609375, and should be -27.483642578125

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1, x2):
    v0 = x0[x1, x2]
    return v0


def run():
    x0 = leaf(tensor(np.full([1, 1], 1.0).astype(np.float32), 'float16'))
    x1 = tensor(np.floor(np.random.RandomState(650872).random_sample([389])), 'int64')
    x2 = tensor(np.floor(np.random.RandomState(900575).random_sample([389])), 'int64')
    u0 = tensor(uniform([389], 237461, -2.0, 2.0, gap=0.125).astype(np.float32), 'float16')
    v0 = program(x0, x1, x2)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return g0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = -27.483642578125
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.05380829285799332


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def leaf(x):
    x.stop_gradient = False
    return x


def to_numpy(x):
    x = x.detach()
    return (x if x.dtype == paddle.float64 else x.astype("float64")).numpy()


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """paddle.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and not y.stop_gradient]
    xs = [x for x in inputs if not x.stop_gradient]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = distinct(pairs)
    found = iter(paddle.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [None if x.stop_gradient else next(found) for x in inputs]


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


def uniform(shape, seed, low, high, gap=0.0):
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
