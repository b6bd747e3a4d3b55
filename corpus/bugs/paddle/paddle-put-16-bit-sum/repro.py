"""wrong-value with put: v0 is 256, and should be 263

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1, x2):
    v0 = put(x0, x1, x2, True)
    return v0


def run():
    x0 = tensor(np.full([], 1.0).astype(np.float32), 'bfloat16')
    x1 = tensor(np.floor(np.random.RandomState(206553).random_sample([262])), 'int64')
    x2 = tensor(np.full([262], 1.0).astype(np.float32), 'bfloat16')
    v0 = program(x0, x1, x2)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 263.0
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 4.11038995430393


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def to_numpy(x):
    x = x.detach()
    return (x if x.dtype == paddle.float64 else x.astype("float64")).numpy()


def flat(x):
    return x if x is None or x.ndim == 1 else x.reshape([-1])


def put(x, index, source, accumulate):
    flat = paddle.index_put(
        x.reshape([-1]), [index.reshape([-1])], source.reshape([-1]), accumulate
    )
    return flat.reshape(x.shape)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
