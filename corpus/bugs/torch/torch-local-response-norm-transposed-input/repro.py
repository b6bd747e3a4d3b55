"""exception with local_response_norm: RuntimeError: view size is not compatible with input
tensor's size and stride (at least one dimension spans across two contiguous subspaces). Use
.reshape(...) instead.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.local_response_norm(x0, 1, 1.0, 0.75, 1.0)
    return v0


def run():
    x0 = transposed(torch.tensor([[[[[1.0, 1.0], [1.0, 1.0]]]]], dtype=torch.float64))
    v0 = program(x0)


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
