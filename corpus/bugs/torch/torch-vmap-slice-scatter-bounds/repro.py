"""exception with slice_scatter: RuntimeError: Expected index [1, 2] to be no larger than self
[1, 1] apart from dimension 1 and to be no larger size than src [1, 1]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1):
    def row(x0, x1):
        v0 = torch.slice_scatter(x0, x1, 0, -1, 1, 1)
        return [v0]
    (v0,) = vmap(row, [None, 0])(x0, x1)
    return v0


def run():
    x0 = torch.tensor([1.0], dtype=torch.float64)
    x1 = torch.tensor([[1.0]], dtype=torch.float64)
    v0 = program(x0, x1)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def vmap(function, axes):
    mapped = torch.vmap(function, tuple(axes))
    return mapped


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
