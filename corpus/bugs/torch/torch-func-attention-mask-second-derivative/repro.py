"""exception with scaled_dot_product_attention: RuntimeError: The function
'_scaled_dot_product_flash_attention_for_cpu' is not differentiable with respect to argument
'attn_mask'. This input cannot have requires_grad True.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1, x2, x3, x4):
    v0 = F.scaled_dot_product_attention(x1, x2, x3, attn_mask=x0, is_causal=False)
    return v0


def run():
    x0 = torch.tensor([[[[1.0]]]], dtype=torch.float64)
    x1 = torch.tensor([[[[1.0]]]], dtype=torch.float64)
    x2 = torch.tensor([[[[1.0]]]], dtype=torch.float64)
    x3 = torch.tensor([[[[1.0]]]], dtype=torch.float64)
    x4 = torch.tensor(1.0, dtype=torch.float64)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    u1 = torch.tensor(1.0, dtype=torch.float64)
    v0 = program(x0, x1, x2, x3, x4)

    def function(x4):
        v0 = program(x0, x1, x2, x3, x4)
        return [x4]

    (g0,) = vjp(function, [x4], cotangents=[u0])

    def function(x0):
        def function(x4):
            v0 = program(x0, x1, x2, x3, x4)
            return [x4]

        (g0,) = vjp(function, [x4], cotangents=[u0])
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
