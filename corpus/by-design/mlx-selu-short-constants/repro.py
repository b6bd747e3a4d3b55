"""wrong-value with selu: v0 is 1.0507, and should be 1.05070098735548

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx
from mlx import nn


def program(x0):
    v0 = nn.selu(x0)
    return v0


def run():
    x0 = tensor(1.0)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 1.0507009873554805
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 7.465679540214015e-15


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
