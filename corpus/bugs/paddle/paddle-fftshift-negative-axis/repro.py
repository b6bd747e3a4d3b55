"""exception with fftshift: ValueError: (InvalidArgument) When dims.size() != 0, dims.size()
should be equal to shifts.size(). But received dims.size() = 1, shifts.size() = 0

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0):
    v0 = paddle.fft.fftshift(x0, axes=[-1])
    return v0


def run():
    x0 = tensor([1.0])
    v0 = program(x0)


def check():
    run()
    print(f"Paddle {paddle.__version__}", "raises nothing.")
    return True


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
