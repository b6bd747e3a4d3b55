"""exception with kron: ValueError: [kron] Input arrays cannot be empty.

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx


def program(x0, x1):
    v0 = mx.kron(x0, x1)
    return v0


def run():
    x0 = tensor(np.zeros([0]))
    x1 = tensor([1.0])
    v0 = program(x0, x1)
    return [to_numpy(y).ravel().view(float).tolist() for y in [v0] if y is not None]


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
    if dtype == "complex128":
        raise NotImplementedError("MLX has no complex128")
    if dtype == "complex64":
        return mx.array(np.array(data, np.complex64))
    with mx.stream(mx.cpu):
        doubles = mx.array(np.array(data, np.float64), mx.float64)
        return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")))


def to_numpy(x):
    if x.dtype == mx.complex64:
        return np.array(x).astype(np.complex128)
    return np.array(x.astype(mx.float64, stream=mx.cpu))


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
