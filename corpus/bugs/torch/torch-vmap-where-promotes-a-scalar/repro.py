"""wrong-shape with where: v0 is f64[1, 1], and should be f32[1, 1]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2):
    def row(x0, x1, x2):
        v0 = torch.where(x0, x1, x2)
        return [v0]
    (v0,) = vmap(row, [None, None, 0])(x0, x1, x2)
    return v0


def run():
    x0 = torch.tensor(False, dtype=torch.bool)
    x1 = torch.tensor([1.0], dtype=torch.float32)
    x2 = torch.tensor([1.0], dtype=torch.float64)
    v0 = program(x0, x1, x2)
    return v0


def check():
    result = run()
    right = [1, 1], torch.float32
    got = right if result is None else (list(result.shape), result.dtype)
    print(f"PyTorch {torch.__version__}", "gives", *got)
    print("The right shape and type are", *right)
    return got == right


def vmap(function, axes):
    mapped = torch.vmap(function, tuple(axes))
    return mapped


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
