"""wrong-value with clone, index_reduce, hardtanh: v2[5] is -0.42578125, and should be -1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0, x1, x2):
    v0 = x0.clone()
    v1 = torch.index_reduce(v0, 0, x1, x2, 'prod', include_self=True)
    v2 = F.hardtanh(v1, -1.0, 0.5)
    return v2


def run():
    x0 = torch.tensor(uniform([16], 993573, -2.0, 2.0, gap=0.125).astype(np.float32),
        dtype=torch.bfloat16)
    x1 = torch.tensor(np.floor((16.0 * np.random.RandomState(253745).random_sample([64404]))),
        dtype=torch.int64)
    x2 = torch.tensor(uniform([64404], 38913, 0.984375, 1.015625).astype(np.float32),
        dtype=torch.bfloat16)
    v2 = program(x0, x1, x2)
    return v2


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[5]
    right = -1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.021038418578409077


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


def uniform(shape, seed, low, high, gap=0.0):
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
