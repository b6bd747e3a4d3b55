"""wrong-shape with typed_prod: g0 is f64[], and should be f32[]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
from torch.autograd import forward_ad


def program(x0):
    v0 = torch.prod(x0, dtype=torch.float32)
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    u0 = torch.tensor(1.0, dtype=torch.float64)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])
    return g0


def check():
    result = run()
    right = [], torch.float32
    got = right if result is None else (list(result.shape), result.dtype)
    print(f"PyTorch {torch.__version__}", "gives", *got)
    print("The right shape and type are", *right)
    return got == right


def jvp(function, primals, tangents):
    """The tangents of the function's results, by forward mode."""
    with forward_ad.dual_level():
        results = function(*map(forward_ad.make_dual, primals, tangents))
        return [None if y is None else forward_ad.unpack_dual(y).tangent for y in results]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
