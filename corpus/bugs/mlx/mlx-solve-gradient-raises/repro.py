"""exception with solve: ValueError: [gather_axis] Cannot calculate VJP with respect to
indices. Use stop_gradient on indices to stop gradients from being computed.

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx


def program(x0, x1):
    v0 = mx.linalg.solve(x0, x1)
    return v0


def run():
    x0 = tensor([[1.0]])
    x1 = tensor([[1.0]])
    u0 = tensor([[1.0]])
    v0 = program(x0, x1)

    def function(x0):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])
    return [to_numpy(y).ravel().tolist() for y in [v0, g0]]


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


def vjp(function, primals, cotangents):
    return list(mx.vjp(function, primals, cotangents)[1])


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
