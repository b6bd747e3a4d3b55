"""exception with baddbmm: RuntimeError: (PreconditionNotMet) The Input variable 'y' has not
been initialized. You may need to confirm if you put exe.run(startup_program) after
optimizer.minimize function.

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import paddle


def program(x0, x1, x2):
    v0 = paddle.baddbmm(ranked(x0, 3), x1, x2)
    return v0


def run():
    x0 = tensor(1.0)
    x1 = tensor([[[1.0]]])
    x2 = tensor(np.zeros([1, 1, 0]))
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


def ranked(x, rank):
    return x if x.ndim == rank else x.reshape([1] * (rank - x.ndim) + list(x.shape))


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
