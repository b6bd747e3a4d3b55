"""wrong-shape with typed_sum: v0 is f32[], and should be f64[]

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0):
    v0 = paddle.sum(x0, axis=None, dtype='float64')
    return v0


def run():
    x0 = tensor(np.zeros([0]), 'float32')
    v0 = program(x0)
    return v0


def check():
    result = run()
    right = [], tensor(0, 'float64').dtype
    got = right if result is None else (list(result.shape), result.dtype)
    print(f"Paddle {paddle.__version__}", "gives", *got)
    print("The right shape and type are", *right)
    return got == right


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    if "complex" in dtype:
        return paddle.to_tensor(np.array(data, dtype))
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
