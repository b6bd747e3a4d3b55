"""wrong-value with conv1d: v0[0, 1, 0] is -0.300000011920929, and should be -0.3

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx


def program(x0, x1):
    v0 = convolve(x0, x1, None, stride=[1], padding=[0], kernel_dilation=[1], groups=2)
    return v0


def run():
    x0 = tensor([[[2.0], [-0.3]]])
    x1 = tensor([[[1.0]], [[1.0]]])
    v0 = program(x0, x1)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[1]
    right = -0.3
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 4.263256414560601e-15


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    doubles = mx.array(np.array(data, np.float64), mx.float64)
    return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")), stream=mx.cpu)


def to_numpy(x):
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def convolve(x, weight, bias, **options):
    """MLX has the channels last."""
    y = mx.conv_general(mx.moveaxis(x, 1, -1), mx.moveaxis(weight, 1, -1), **options)
    return mx.moveaxis(y if bias is None else y + bias, -1, 1)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
