"""wrong-value with normalize: v0[7] is 0, and should be 1.52625152625153e-05

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.normalize(x0, p=1.0, dim=0, eps=9.5367431640625e-07)
    return v0


def run():
    x0 = torch.tensor(np.full([65520], 1.0).astype(np.float32), dtype=torch.float16)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[7]
    right = 1.5262515262515263e-05
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 1.5367584372446277e-07


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
