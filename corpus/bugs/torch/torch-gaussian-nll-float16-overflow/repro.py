"""wrong-value with polygamma, gaussian_nll_loss: v1 is inf, and should be 4474.50025956708

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0, x1, x2):
    v0 = torch.polygamma(2, x2)
    v1 = F.gaussian_nll_loss(v0, x1, x0, full=False, eps=0.0009765625)
    return v1


def run():
    x0 = torch.tensor(np.full([2, 128], 1.0).astype(np.float32), dtype=torch.float16)
    x1 = torch.tensor(np.full([2, 128], 1.0).astype(np.float32), dtype=torch.float16)
    x2 = torch.tensor(uniform([2, 128], 419496, 0.125, 3.0).astype(np.float32),
        dtype=torch.float16)
    v1 = program(x0, x1, x2)
    return v1


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 4474.500259567085
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 86.12559767107524


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


def uniform(shape, seed, low, high, gap=0.0):
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
