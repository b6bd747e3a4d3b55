"""exception with add: SystemError: (Fatal) We require TensorMeta in GradInputMeta() to obtain
forward data types.However, no TensorMeta is detected in bwd_out_meta_. (at
/paddle/paddle/fluid/eager/grad_node_info.cc:903)

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1):
    v0 = paddle.add(x0, x1)
    return v0


def run():
    x0 = tensor(1.0+1.0j, 'complex128')
    x1 = leaf(tensor(1.0+1.0j, 'complex128'))
    u0 = leaf(tensor(1.0+1.0j, 'complex128'))
    u1 = leaf(tensor(1.0+1.0j, 'complex128'))
    u2 = tensor(1.0+1.0j, 'complex128')
    v0 = program(x0, x1)
    (g0,) = grad([v0], [x1], cotangents=[u0], keep_graph=True, create_graph=True)
    (g1,) = grad([g0], [u0], cotangents=[u1], keep_graph=True, create_graph=True)
    (g2,) = grad([g1], [u1], cotangents=[u2])


def check():
    run()
    print(f"Paddle {paddle.__version__}", "raises nothing.")
    return True


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    if "complex" in dtype:
        return paddle.to_tensor(np.array(data, dtype))
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def leaf(x):
    x.stop_gradient = False
    return x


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


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
