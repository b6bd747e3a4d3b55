"""wrong-value with elu: v0 is -1.11022302462516e-16, and should be -1e-16

Found by gradfuzz in PyTorch 1.13.0a0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.elu(x0)
    return v0


def run():
    x0 = torch.tensor(-1e-16, dtype=torch.float64)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = -1e-16
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.1316282072803058e-30


def elements(tensor):
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
