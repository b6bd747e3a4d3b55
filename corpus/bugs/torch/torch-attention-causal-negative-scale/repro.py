"""wrong-value with scaled_dot_product_attention: v0[0, 0, 0, 0] is nan, and should be 1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1, x2):
    v0 = F.scaled_dot_product_attention(x0, x1, x2, attn_mask=None if None is None else None, is_causal=True, scale=-0.5)
    return v0


def run():
    x0 = torch.tensor([[[[1.0]]]], dtype=torch.float64)
    x1 = torch.tensor([[[[1.0], [1.0]]]], dtype=torch.float64)
    x2 = torch.tensor([[[[1.0], [1.0]]]], dtype=torch.float64)
    v0 = program(x0, x1, x2)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 8.570921750106731e-14


def elements(tensor):
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
