"""exception with cross_entropy: ValueError: (InvalidArgument) Illegal index value,
Input(input) value should be at least 0, but received input (-100) less than 0

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle
import paddle.nn.functional as F


def program(x0, x1):
    v0 = F.cross_entropy(x0, x1, None, ignore_index=-100, axis=1, label_smoothing=0.125, reduction='mean')
    return v0


def run():
    x0 = tensor([[1.0]])
    x1 = tensor([-100], 'int64')
    v0 = program(x0, x1)


def check():
    run()
    print(f"Paddle {paddle.__version__}", "raises nothing.")
    return True


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
