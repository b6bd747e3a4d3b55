"""wrong-value with layer_norm: v0[0, 0] is -0.447213590145111, and should be
-0.447213595499958

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import math
import sys

import numpy as np
import mlx.core as mx


def program(x0):
    v0 = layer_norm(x0, [2, 1], None, None, 1.0)
    return v0


def run():
    x0 = tensor([[2.0], [3.0]])
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = -0.4472135954999579
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 1.0454447826155892e-13


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    doubles = mx.array(np.array(data, np.float64), mx.float64)
    return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")), stream=mx.cpu)


def to_numpy(x):
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def layer_norm(x, shape, weight, bias, eps):
    """mx.fast.layer_norm takes one axis."""
    weight, bias = (v if v is None else v.reshape(-1) for v in (weight, bias))
    return mx.fast.layer_norm(x.reshape(-1, math.prod(shape)), weight, bias, eps).reshape(x.shape)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
