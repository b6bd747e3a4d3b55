"""exception with triangular_solve: RuntimeError: Trying to set a forward gradient that has a
different size than that of the original Tensor, this is not supported. Tensor is of size
[1, 1, 1] while the given forward gradient is of siz

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
from torch.autograd import forward_ad


def program(x0, x1):
    def row(x0, x1):
        v0 = torch.triangular_solve(x0, x1, False, False, False)[0]
        return [v0]
    (v0,) = vmap(row, [0, None])(x0, x1)
    return v0


def run():
    x0 = torch.tensor([[[1.0]]], dtype=torch.float64)
    x1 = torch.tensor([[1.0]], dtype=torch.float64, requires_grad=True)
    u0 = torch.tensor([[1.0]], dtype=torch.float64)
    v0 = program(x0, x1)

    def function(x1):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = jvp(function, [x1], tangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def vmap(function, axes):
    mapped = torch.vmap(function, tuple(axes))
    return mapped


def jvp(function, primals, tangents):
    """The tangents of the function's results, by forward mode."""
    with forward_ad.dual_level():
        results = function(*map(forward_ad.make_dual, primals, tangents))
        return [None if y is None else forward_ad.unpack_dual(y).tangent for y in results]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
