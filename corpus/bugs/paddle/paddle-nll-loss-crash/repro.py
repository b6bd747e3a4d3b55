"""crash with nll_loss: the worker was killed by signal 11 (Segmentation fault)

Found by gradfuzz in Paddle 3.3.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import faulthandler
import subprocess
import sys

import numpy as np
import paddle
import paddle.nn.functional as F


def program(x0, x1):
    v0 = F.nll_loss(x0, x1, None, ignore_index=0, reduction='mean')
    return v0


def run():
    x0 = tensor([[[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0,
        1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0],
        [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0,
        1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]]])
    x1 = tensor([[1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0]], 'int64')
    v0 = program(x0, x1)


def check():
    return survives(run, seconds=20.0)


def configure(device):
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data, dtype="float64"):
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def survives(function, seconds):
    """Calls the function in a new process, which must not die, hang or raise."""
    orderly = 42
    if sys.argv[1:] != ["child"]:
        status = subprocess.run([sys.executable, sys.argv[0], "child"]).returncode
        print("It ended in good order." if status == orderly else f"It died, with status {status}.")
        return status == orderly
    faulthandler.enable()
    faulthandler.dump_traceback_later(seconds, exit=True)
    function()
    faulthandler.cancel_dump_traceback_later()
    sys.exit(orderly)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if all(check() for _ in range(12)) else 1)
