"""exception with affine_grid: RuntimeError: Cannot access data pointer of Tensor that doesn't
have storage

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.affine_grid(x0, [1, 1, 1, 1, 1], align_corners=False)
    return v0


def run():
    x0 = torch.full([1, 3, 4], 1.0, dtype=torch.float64)
    u0 = torch.tensor([[[[[1.0, 1.0, 1.0]]]]], dtype=torch.float64)
    u1 = torch.full([1, 3, 4], 1.0, dtype=torch.float64)
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])

    def function(x0):
        def function(x0):
            v0 = program(x0)
            return [v0]

        (g0,) = vjp(function, [x0], cotangents=[u0])
        return [g0]

    (g1,) = vjp(function, [x0], cotangents=[u1])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def vjp(function, primals, cotangents):
    _, pull_back = torch.func.vjp(function, *primals)
    return list(pull_back(cotangents))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
