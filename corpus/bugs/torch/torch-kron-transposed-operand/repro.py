"""exception with kron: RuntimeError: view size is not compatible with input tensor's size and
stride (at least one dimension spans across two contiguous subspaces). Use .reshape(...)
instead.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1):
    v0 = torch.kron(x1, x0)
    return v0


def run():
    x0 = transposed(torch.tensor([[1.0, 1.0], [1.0, 1.0]], dtype=torch.float64))
    x1 = torch.tensor([[1.0, 1.0]], dtype=torch.float64)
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
