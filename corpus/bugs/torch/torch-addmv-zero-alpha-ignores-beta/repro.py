"""wrong-value with addmv: v0[2] is 1, and should be 3

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch


def program(x0, x1, x2):
    v0 = torch.addmv(x0, x1, x2, beta=3.0, alpha=0.0)
    return v0


def run():
    x0 = torch.tensor(np.full([], 1.0).astype(np.float32), dtype=torch.bfloat16)
    x1 = torch.tensor(np.full([3, 1366], 1.0).astype(np.float32), dtype=torch.bfloat16)
    x2 = torch.tensor(np.full([1366], 1.0).astype(np.float32), dtype=torch.bfloat16)
    v0 = program(x0, x1, x2)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[2]
    right = 3.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.14065143544952285


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
