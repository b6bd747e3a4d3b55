"""wrong-value with kl_div: v0 is -inf, and should be -1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0, x1):
    v0 = F.kl_div(x0, x1, log_target=False, reduction='batchmean')
    return v0


def run():
    x0 = torch.tensor(np.full([65520], 1.0).astype(np.float32), dtype=torch.float16)
    x1 = torch.tensor(np.full([65520], 1.0).astype(np.float32), dtype=torch.float16)
    v0 = program(x0, x1)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = -1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.006897026672277137


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
