"""exception with prelu: RuntimeError: Function PreluKernelBackwardBackward0 returned an
invalid gradient at index 2 - got [] but expected shape compatible with [1]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1):
    def row(x0, x1):
        v0 = F.prelu(x0, x1)
        return [v0]
    (v0,) = vmap(row, [None, 1])(x0, x1)
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64)
    x1 = torch.tensor([[1.0]], dtype=torch.float64)
    u0 = torch.tensor([1.0], dtype=torch.float64)
    u1 = torch.tensor([[1.0]], dtype=torch.float64)
    v0 = program(x0, x1)

    def function(x1):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x1], cotangents=[u0])

    def function(x1):
        def function(x1):
            v0 = program(x0, x1)
            return [v0]

        (g0,) = vjp(function, [x1], cotangents=[u0])
        return [g0]

    (g1,) = vjp(function, [x1], cotangents=[u1])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def vmap(function, axes):
    mapped = torch.vmap(function, tuple(axes))
    return mapped


def vjp(function, primals, cotangents):
    _, pull_back = torch.func.vjp(function, *primals)
    return list(pull_back(cotangents))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
