"""exception with clone, unsqueeze, add, neg

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1):
    v0 = x0.clone()
    v1 = v0.unsqueeze(0)
    v2 = v1.unsqueeze(0)
    v2.add_(x1)
    v1.neg_()
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64)
    x1 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    v0 = program(x0, x1)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
