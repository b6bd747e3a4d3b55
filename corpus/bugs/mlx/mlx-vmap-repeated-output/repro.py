"""wrong-shape with add, atleast_1d: v1 is f64[2, 1], and should be f64[1, 2]

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx


def program(x0, x1):
    def row(x0, x1):
        v0 = x0 + x1
        v1 = mx.atleast_1d(v0)
        return [v0, v1]
    v0, v1 = vmap(row, [1, None])(x0, x1)
    return v1


def run():
    x0 = tensor([[1.0]])
    x1 = tensor([1.0, 1.0])
    v1 = program(x0, x1)
    return v1


def check():
    result = run()
    right = [1, 2], tensor(0, 'float64').dtype
    got = right if result is None else (list(result.shape), result.dtype)
    print(f"MLX {mx.__version__}", "gives", *got)
    print("The right shape and type are", *right)
    return got == right


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    """Only the CPU has float64."""
    if dtype == "complex128":
        raise NotImplementedError("MLX has no complex128")
    if dtype == "complex64":
        return mx.array(np.array(data, np.complex64))
    with mx.stream(mx.cpu):
        doubles = mx.array(np.array(data, np.float64), mx.float64)
        return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")))


def vmap(function, axes):
    mapped = mx.vmap(function, tuple(axes))
    return mapped


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
