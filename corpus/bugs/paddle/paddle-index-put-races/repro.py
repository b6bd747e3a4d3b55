"""wrong-value with index_put: v0[0, 0] is 1046617, and should be 2000001

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1, x2, x3):
    v0 = paddle.index_put(x0, (x1, x2), x3, True)
    return v0


def run():
    x0 = tensor(np.full([1, 1], 1.0))
    x1 = tensor(np.floor(np.full([2000000], 0.0)), 'int64')
    x2 = tensor(np.floor(np.full([2000000], 0.0)), 'int64')
    x3 = tensor(np.full([2000000], 1.0))
    v0 = program(x0, x1, x2, x3)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 2000001.0
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.917121177041683e-06


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def use_threads(count):
    paddle.base.core.set_num_threads(count)


def to_numpy(x):
    x = x.detach()
    return (x if x.dtype == paddle.float64 else x.astype("float64")).numpy()


if __name__ == "__main__":
    configure('cpu')
    use_threads(2)
    sys.exit(0 if all(check() for _ in range(50)) else 1)
