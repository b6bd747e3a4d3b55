"""wrong-value with interpolate: v0[0, 0, 0, 0] is 2, and should be 1.75

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle
import paddle.nn.functional as F


def program(x0):
    v0 = F.interpolate(x0, [1, 1], mode=mode_for(x0, 'linear'), align_corners=False, antialias=False)
    return v0


def run():
    x0 = tensor([[[[2.0], [1.5]]]])
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 1.75
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 4.95714580495164e-13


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


def mode_for(x, mode):
    return ("linear", "bilinear", "trilinear")[x.ndim - 3] if mode == "linear" else mode


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
