"""exception with clone, masked_scatter: IndexError: (OutOfRange) The starting index -1 of
slice is out of bounds in tensor 0-th axis, it should be in the range of [0, 0). (at
/paddle/paddle/fluid/pybind/slice_utils.h:405)

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1, x2):
    v0 = paddle.clone(x2)
    v0.masked_scatter_(x0, x1)
    return v0


def run():
    x0 = tensor(False, 'bool')
    x1 = tensor(np.zeros([0]))
    x2 = tensor(np.zeros([0]))
    v0 = program(x0, x1, x2)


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
