"""exception with mul, neg: RuntimeError: ZeroTensors are immutable. Please materialize the
tensor using `.clone()`, if you want a mutable zero tensor.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1):
    v0 = torch.mul(x1, x0)
    v0.neg_()
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64)
    x1 = torch.tensor(1.0, dtype=torch.float64)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    u1 = torch.tensor(1.0, dtype=torch.float64)
    v0 = program(x0, x1)

    def function(x0):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])

    def function(x0):
        def function(x0):
            v0 = program(x0, x1)
            return [v0]

        (g0,) = jvp(function, [x0], tangents=[u0])
        return [g0]

    (g1,) = jvp(function, [x0], tangents=[u1])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def jvp(function, primals, tangents):
    return list(torch.func.jvp(function, tuple(primals), tuple(tangents))[1])


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
