"""modified-input with clone: u1 is 2, and should be 1

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1, x2):
    v0 = paddle.clone(x1)
    return v0


def run():
    x0 = leaf(tensor(1.0))
    x1 = leaf(tensor(1.0))
    x2 = leaf(tensor(1.0))
    u0 = tensor(1.0)
    u1 = tensor(1.0)
    u2 = tensor(1.0)
    v0 = program(x0, x1, x2)
    g0, g1, g2 = grad([v0, x1, x0], [x0, x1, x2], cotangents=[u0, u1, u2])
    return u1


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 1.0
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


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


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
