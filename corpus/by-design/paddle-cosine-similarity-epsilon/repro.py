"""wrong-value with cosine_similarity: v0 is -0.64, and should be -1

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle
import paddle.nn.functional as F


def program(x0, x1):
    v0 = F.cosine_similarity(x0, x1, axis=0, eps=0.015625)
    return v0


def run():
    x0 = tensor([0.5])
    x1 = tensor([-0.02])
    v0 = program(x0, x1)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = -1.0
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 6.5281113847962e-14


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


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
