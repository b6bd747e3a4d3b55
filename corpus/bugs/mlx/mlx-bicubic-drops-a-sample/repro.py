"""wrong-value with interpolate: v0[0, 0, 3, 0] is -3.57627868652344e-07, and should be 1

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx
from mlx import nn


def program(x0):
    v0 = upsample(x0, [7, 1], 'bicubic', False, False)
    return v0


def run():
    x0 = tensor([[[[1.0], [1.0], [1.0], [1.0], [1.0]]]])
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[3]
    right = 1.0
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 8.633982417922618e-12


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


def channels_last(layer, x):
    return mx.moveaxis(layer(mx.moveaxis(x, 1, -1)), -1, 1)


def upsample(x, size, mode, align_corners, antialias):
    scales = [new / old for new, old in zip(size, x.shape[2:])]
    mode = {"nearest-exact": "nearest", "bicubic": "cubic"}.get(mode, mode)
    return channels_last(nn.Upsample(scales, mode, align_corners, antialias), x)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
