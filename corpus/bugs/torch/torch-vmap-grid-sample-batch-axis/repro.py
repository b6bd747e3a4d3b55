"""wrong-shape with grid_sample: v0 is f64[1, 2, 1, 1, 1], and should be f64[2, 1, 1, 1, 1]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1):
    def row(x0, x1):
        v0 = F.grid_sample(x0, x1, 'bilinear', 'zeros', align_corners=False)
        return [v0]
    (v0,) = vmap(row, [2, 0])(x0, x1)
    return v0


def run():
    x0 = torch.tensor([[[[[1.0]], [[1.0]]]]], dtype=torch.float64)
    x1 = torch.tensor([[[[[1.0, 1.0]]]], [[[[1.0, 1.0]]]]], dtype=torch.float64)
    v0 = program(x0, x1)
    return v0


def check():
    result = run()
    right = [2, 1, 1, 1, 1], torch.float64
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
