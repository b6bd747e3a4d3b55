"""exception with ctc_loss: RuntimeError: Cannot access data pointer of Tensor that doesn't
have storage

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1):
    v0 = F.ctc_loss(x0.log_softmax(2), x1, [1, 1, 1], [0, 0, 0], blank=0)
    return v0


def run():
    x0 = torch.tensor([[[1.0], [1.0], [1.0]]], dtype=torch.float64)
    x1 = torch.tensor([[0], [0], [0]], dtype=torch.int64)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    v0 = program(x0, x1)

    def function(x0):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])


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
