"""wrong-value with scaled_dot_product_attention: v0[0, 0, 0, 0] is 2.66976154665001, and
should be 2.66976154932666

Found by gradfuzz in MLX 0.32.5, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import mlx.core as mx


def program(x0, x1, x2):
    v0 = attend([x0, x1, x2, None, None], False, 0.0)
    return v0


def run():
    x0 = tensor([[[[1.0, 1.0]]]])
    x1 = tensor([[[[2.0, 2.0], [2.0, 3.0]]]])
    x2 = tensor([[[[2.0], [3.0]]]])
    v0 = program(x0, x1, x2)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 2.669761549326657
    print(f"MLX {mx.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 1.1651641399817428e-12


def configure(device):
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data, dtype="float64"):
    doubles = mx.array(np.array(data, np.float64), mx.float64)
    return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")), stream=mx.cpu)


def to_numpy(x):
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def attend(operands, is_causal, scale):
    query, key, value, bias, mask = operands
    mask = "causal" if is_causal else mask if bias is None else bias
    scale = scale or query.shape[-1] ** -0.5
    return mx.fast.scaled_dot_product_attention(query, key, value, scale=scale, mask=mask)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
