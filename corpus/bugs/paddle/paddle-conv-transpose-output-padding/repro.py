"""exception with conv_transpose2d: ValueError: (InvalidArgument) Output_height and
padding(padding_up, padding_down) are inconsistent.

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle
import paddle.nn.functional as F


def program(x0, x1):
    v0 = F.conv2d_transpose(x0, x1, None, stride=[1, 1], padding=[0, 0], dilation=[2, 1], output_padding=[1, 0])
    return v0


def run():
    x0 = tensor([[[[1.0]]]])
    x1 = tensor([[[[1.0]]]])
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
