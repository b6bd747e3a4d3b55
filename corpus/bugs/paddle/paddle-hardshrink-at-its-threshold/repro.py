"""wrong-value with hardshrink: v0 is 1, and should be 0

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle
import paddle.nn.functional as F


def program(x0):
    v0 = F.hardshrink(x0, 1.0)
    return v0


def run():
    x0 = tensor(1.0)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[0]
    right = 0.0
    print(f"Paddle {paddle.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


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
    if x.is_selected_rows():
        # A sparse gradient lists some rows, and those that it repeats add up.
        rows = to_numpy(x._get_tensor_from_selected_rows())
        dense = np.zeros([x.get_selected_rows().height(), *rows.shape[1:]], rows.dtype)
        np.add.at(dense, x.rows(), rows)
        return dense
    x = x.detach()
    if x.is_complex():
        return x.numpy().astype(np.complex128)
    return (x if x.dtype == paddle.float64 else x.astype("float64")).numpy()


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
