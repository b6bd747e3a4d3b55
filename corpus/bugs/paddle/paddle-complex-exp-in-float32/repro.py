"""wrong-value with exp: v0.imag is 2.28735514158984, and should be 2.28735528717884

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0):
    v0 = paddle.exp(x0)
    return v0


def run():
    x0 = tensor(1.0+1.0j, 'complex128')
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[1]
    right = 2.2873552871788423
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 1.0224575917339036e-13


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    if "complex" in dtype:
        return paddle.to_tensor(np.array(data, dtype))
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def to_numpy(x):
    x = x.detach()
    if x.is_complex():
        return x.numpy().astype(np.complex128)
    return (x if x.dtype == paddle.float64 else x.astype("float64")).numpy()


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
