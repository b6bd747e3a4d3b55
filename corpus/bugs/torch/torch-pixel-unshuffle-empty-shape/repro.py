"""wrong-shape with pixel_unshuffle: v0 is f64[0, 1, 2, 6], and should be f64[0, 4, 1, 3]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.pixel_unshuffle(x0, 2)
    return v0


def run():
    x0 = torch.full([0, 1, 2, 6], 0, dtype=torch.float64)
    v0 = program(x0)
    return v0


def check():
    result = run()
    right = [0, 4, 1, 3], torch.float64
    got = right if result is None else (list(result.shape), result.dtype)
    print(f"PyTorch {torch.__version__}", "gives", *got)
    print("The right shape and type are", *right)
    return got == right


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
