"""wrong-value with nll_loss: v0 is 0.01531982421875, and should be 0.0151854256131002

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0, x1, x2):
    v0 = F.nll_loss(x0, x1, weight=x2, ignore_index=-100)
    return v0


def run():
    x0 = torch.tensor(uniform([2, 1, 302], 426653, -2.0, 2.0, gap=0.125).astype(np.float32),
        dtype=torch.float16)
    x1 = torch.tensor(np.floor(np.random.RandomState(130789).random_sample([2, 302])),
        dtype=torch.int64)
    x2 = torch.tensor(uniform([1], 905558, 1.125, 3.0).astype(np.float32), dtype=torch.float16)
    v0 = program(x0, x1, x2)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 0.015185425613100165
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.9807796455158787e-05


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


def uniform(shape, seed, low, high, gap=0.0):
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
