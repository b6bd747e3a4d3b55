"""wrong-value with matrix_exp: v0[1, 1] is 1.0099295271281, and should be 1.00992952712862

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = torch.linalg.matrix_exp(x0)
    return v0


def run():
    x0 = torch.tensor([[-0.004, -0.03], [0.008, 0.01]], dtype=torch.float64)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[3]
    right = 1.0099295271286168
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2322499322512517e-14


def elements(tensor):
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
