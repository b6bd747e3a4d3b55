"""exception with rnn_tanh: ValueError: (InvalidArgument) Required tensor shall not be nullptr,
but received nullptr.

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1, x2, x3, x4, x5):
    v0, v1 = network(paddle.nn.SimpleRNN, [x0, x1, x2, x3, x4, x5], num_layers=1, direction='forward', time_major=True)
    return v0


def run():
    x0 = leaf(tensor([[[1.0]]]))
    x1 = tensor([[[1.0]]])
    x2 = tensor([[1.0]])
    x3 = tensor([[1.0]])
    x4 = tensor([1.0])
    x5 = tensor([1.0])
    u0 = tensor([[[1.0]]])
    v0 = program(x0, x1, x2, x3, x4, x5)
    (g0,) = grad([v0], [x0], cotangents=[u0])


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


def network(kind, operands, **options):
    """Its fused kernel takes all matrices and then all biases."""
    x, *states = [operand for operand in operands if len(operand.shape) == 3]
    matrices = [operand for operand in operands if len(operand.shape) == 2]
    biases = [operand for operand in operands if len(operand.shape) == 1]
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        layer = kind(x.shape[2], states[0].shape[2], **options)
    vars(layer).update(_all_weights=matrices + biases, _dropout_state=paddle.zeros([0], "uint8"))
    y, last = layer(x, states)
    return [y, *last] if len(states) > 1 else [y, last]


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
