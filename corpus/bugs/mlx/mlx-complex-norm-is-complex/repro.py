"""wrong-shape with vector_norm: v0 is c64[], and should be f32[]

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx


def program(x0):
    v0 = mx.linalg.norm(x0.reshape(-1), 1.5)
    return v0


def run():
    x0 = tensor(1.0+1.0j, 'complex64')
    v0 = program(x0)
    return v0


def check():
    result = run()
    right = [], tensor(0, 'float32').dtype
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


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
