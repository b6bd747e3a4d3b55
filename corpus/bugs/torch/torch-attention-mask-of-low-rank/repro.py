"""exception with scaled_dot_product_attention: IndexError: Dimension specified as -2 but
tensor has no dimensions

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1, x2, x3):
    v0 = F.scaled_dot_product_attention(x0, x3, x2, attn_mask=x1 if None is None else None, is_causal=False)
    return v0


def run():
    x0 = torch.tensor([[[[1.0]]]], dtype=torch.float64)
    x1 = torch.tensor(1.0, dtype=torch.float64)
    x2 = torch.tensor([[[[1.0]]]], dtype=torch.float64)
    x3 = torch.tensor([[[[1.0]]]], dtype=torch.float64)
    v0 = program(x0, x1, x2, x3)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
