"""wrong-value with interpolate: v0[0, 0, 2, 0] is 2, and should be 1.5

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.interpolate(x0, [3, 1], mode='bilinear', align_corners=False, antialias=True)
    return v0


def run():
    x0 = torch.tensor([[[[2.0], [1.5]]]], dtype=torch.float64)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[2]
    right = 1.5
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 4.745537296458601e-13


def elements(tensor):
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
