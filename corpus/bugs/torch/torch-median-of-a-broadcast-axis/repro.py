"""wrong-value with as_strided, median: v1[2] is 0, and should be 3.5

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = x0.clone(memory_format=torch.contiguous_format).as_strided([3, 2], [1, 0], 1)
    v1 = torch.median(v0, dim=1).values
    return v1


def run():
    x0 = torch.tensor([1.0, 1.25, 2.75, 3.5], dtype=torch.float64)
    v1 = program(x0)
    return v1


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[2]
    right = 3.5
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


def elements(tensor):
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if all(check() for _ in range(50)) else 1)
