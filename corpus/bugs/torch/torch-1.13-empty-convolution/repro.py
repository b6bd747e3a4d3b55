"""exception with conv1d

Found by gradfuzz in PyTorch 1.13.0a0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1):
    v0 = F.conv1d(x0, x1, None, stride=[1], padding=[0], dilation=[1], groups=2)
    return v0


def run():
    x0 = torch.full([0, 4, 1], 0, dtype=torch.float64)
    x1 = transposed(torch.tensor([[[1.0], [1.0]], [[1.0], [1.0]]], dtype=torch.float64))
    v0 = program(x0, x1)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def transposed(tensor):
    """The same values in column-major order."""
    axes = list(reversed(range(tensor.dim())))
    return tensor.permute(axes).contiguous().permute(axes).detach()


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
