"""exception with cross_entropy: RuntimeError: vmap: Attempted to vmap over `mask` in
torch.masked_select(self, mask) We cannot support this because for each batch this would
return a differently shaped Tensor. Please file an issue a

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1, x2):
    def row(x0, x1, x2):
        v0 = F.cross_entropy(x0, x1, weight=x2, ignore_index=-100, label_smoothing=0.5)
        return [v0]
    (v0,) = vmap(row, [0, 0, None])(x0, x1, x2)
    return v0


def run():
    x0 = torch.tensor([[[1.0]]], dtype=torch.float64)
    x1 = torch.tensor([[0]], dtype=torch.int64)
    x2 = torch.tensor([1.0], dtype=torch.float64)
    v0 = program(x0, x1, x2)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def vmap(function, axes):
    mapped = torch.vmap(function, tuple(axes))
    return mapped


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
