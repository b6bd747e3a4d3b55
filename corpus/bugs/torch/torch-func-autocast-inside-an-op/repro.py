"""exception with cdist: RuntimeError: expected m1 and m2 to have the same dtype, but got:
c10::Half != float

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1):
    with autocast('cpu', 'f16'):
        v0 = torch.cdist(x0, x1, p=2.0)
    return v0


def run():
    x0 = torch.tensor([[1.0]], dtype=torch.float32)
    x1 = torch.full([26, 1], 1.0, dtype=torch.float32)
    u0 = torch.full([1, 26], 1.0, dtype=torch.float32)
    v0 = program(x0, x1)

    def function(x0):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def autocast(device, dtype):
    kind = device.partition(":")[0]
    if dtype == "off":
        return torch.autocast(kind, enabled=False)
    return torch.autocast(kind, torch.float16 if dtype == "f16" else torch.bfloat16)


def vjp(function, primals, cotangents):
    _, pull_back = torch.func.vjp(function, *primals)
    return list(pull_back(cotangents))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
