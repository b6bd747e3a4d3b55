"""exception with log_softmax

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx
from mlx import nn


def program(x0):
    v0 = nn.log_softmax(x0, axis=0)
    return v0


def run():
    x0 = tensor(np.zeros([0]))
    v0 = program(x0)
    return [to_numpy(y).ravel().tolist() for y in [v0]]


def check():
    run()
    print(f"MLX {mx.__version__}", "raises nothing.")
    return True


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    doubles = mx.array(np.array(data, np.float64), mx.float64)
    return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")), stream=mx.cpu)


def to_numpy(x):
    return np.array(x.astype(mx.float64, stream=mx.cpu))


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
