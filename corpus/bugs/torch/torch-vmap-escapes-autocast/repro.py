"""wrong-shape with linear: v0 is f32[1, 1], and should be f16[1, 1]

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1, x2):
    with autocast('cpu', 'f16'):
        def row(x0, x1, x2):
            v0 = F.linear(x0, x1, x2)
            return [v0]
        (v0,) = vmap(row, [None, 0, None])(x0, x1, x2)
    return v0


def run():
    x0 = torch.tensor([1.0], dtype=torch.float32)
    x1 = torch.tensor([[[1.0]]], dtype=torch.float32)
    x2 = torch.tensor([1.0], dtype=torch.float32)
    v0 = program(x0, x1, x2)
    return v0


def check():
    result = run()
    right = [1, 1], torch.float16
    got = right if result is None else (list(result.shape), result.dtype)
    print(f"PyTorch {torch.__version__}", "gives", *got)
    print("The right shape and type are", *right)
    return got == right


def autocast(device, dtype):
    kind = device.partition(":")[0]
    if dtype == "off":
        return torch.autocast(kind, enabled=False)
    return torch.autocast(kind, torch.float16 if dtype == "f16" else torch.bfloat16)


def vmap(function, axes):
    mapped = torch.vmap(function, tuple(axes))
    return mapped


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
