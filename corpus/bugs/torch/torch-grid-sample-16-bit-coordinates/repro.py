"""wrong-value with grid_sample: v0[0, 0, 0, 0, 0] is 0.25, and should be 0.125

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0, x1):
    v0 = F.grid_sample(x0, x1, 'bilinear', 'zeros', align_corners=False)
    return v0


def run():
    x0 = torch.tensor(np.full([1, 1, 1, 129, 2], 1.0).astype(np.float32), dtype=torch.bfloat16)
    x1 = torch.tensor(np.full([1, 1, 1, 1, 3], 1.0).astype(np.float32), dtype=torch.bfloat16)
    v0 = program(x0, x1)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 0.125
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.006836416196179515


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
