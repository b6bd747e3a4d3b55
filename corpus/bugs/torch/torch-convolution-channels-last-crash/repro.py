"""crash with conv2d: the worker was killed by signal 11 (Segmentation fault)

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import faulthandler
import subprocess
import sys

import torch
import torch.nn.functional as F


def program(x0, x1, x2):
    v0 = F.conv2d(x0, x1, x2, stride=[1, 2], padding=[0, 1], dilation=[1, 2])
    return v0


def run():
    x0 = torch.tensor([[[[1.0]], [[1.0]]], [[[1.0]], [[1.0]]]], dtype=torch.float32)
    x1 = channels_last(torch.tensor([[[[1.0]], [[1.0]]]], dtype=torch.float32))
    x2 = torch.tensor([1.0], dtype=torch.float32)
    v0 = program(x0, x1, x2)


def check():
    return survives(run, seconds=20.0)


def channels_last(tensor):
    """The same values, with axis 1 the innermost in memory."""
    return tensor.new_empty(tensor.movedim(1, -1).shape).movedim(-1, 1).copy_(tensor).detach()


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
    torch.set_num_threads(1)
    sys.exit(0 if all(check() for _ in range(12)) else 1)
