"""exception with max_pool1d: ValueError: [argmax] Cannot argmax reduce zero size array.

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import math
import sys

import numpy as np
import mlx.core as mx
from mlx import nn


def program(x0):
    v0 = max_pool(x0, [2], [1], [1], False)
    return v0


def run():
    x0 = tensor(np.zeros([0, 1, 1]))
    u0 = tensor(np.zeros([0, 1, 1]))
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])
    return [to_numpy(y).ravel().tolist() for y in [v0, g0] if y is not None]


def check():
    run()
    print(f"MLX {mx.__version__}", "raises nothing.")
    return True


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    """Only the CPU has float64."""
    with mx.stream(mx.cpu):
        doubles = mx.array(np.array(data, np.float64), mx.float64)
        return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")))


def to_numpy(x):
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def jvp(function, primals, tangents):
    return list(mx.jvp(function, primals, tangents)[1])


def pool_widths(shape, kernel, stride, padding, ceil_mode, dilation=(1, 1, 1)):
    """The padding of each axis, with room for the last window of ceil mode."""
    axes = zip(shape[2:], kernel, stride, padding, dilation)
    return [(0, 0), (0, 0), *[(axis[3], axis[3] + ceil_mode * overhang(*axis)) for axis in axes]]


def channels_last(layer, x):
    return mx.moveaxis(layer(mx.moveaxis(x, 1, -1)), -1, 1)


def pool(layers, x, kernel, stride):
    return channels_last(layers[len(kernel) - 1](tuple(kernel), tuple(stride)), x)


def max_pool(x, kernel, stride, padding, ceil_mode):
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    padded = mx.pad(x, widths, constant_values=-math.inf)
    return pool([nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d], padded, kernel, stride)


def overhang(size, kernel, stride, padding, dilation=1):
    """How far the last window reaches past the padding in ceil mode."""
    span = dilation * (kernel - 1) + 1
    start = math.ceil((size + 2 * padding - span) / stride) * stride
    return start + span - size - 2 * padding if start < size + padding else 0


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
