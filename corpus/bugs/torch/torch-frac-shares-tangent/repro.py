"""modified-input with frac, neg: u0 is -1, and should be 1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
from torch.autograd import forward_ad


def program(x0, x1):
    v0 = torch.frac(x0)
    v0.neg_()


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor(1.0, dtype=torch.float64)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    program(x0, x1)

    def function(x0):
        program(x0, x1)
        return [x1]

    (g0,) = jvp(function, [x0], tangents=[u0])
    return u0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


def jvp(function, primals, tangents):
    """The tangents of the function's results, by forward mode."""
    with forward_ad.dual_level():
        results = function(*map(forward_ad.make_dual, primals, tangents))
        return [None if y is None else forward_ad.unpack_dual(y).tangent for y in results]


def elements(tensor):
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
