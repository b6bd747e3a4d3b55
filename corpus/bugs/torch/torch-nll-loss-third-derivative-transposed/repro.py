"""exception with cross_entropy, sin: RuntimeError: grad_input must be contiguous

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0, x1):
    v0 = F.cross_entropy(x0, x1, weight=None, ignore_index=-100, label_smoothing=0.0)
    v1 = torch.sin(v0)
    return v1


def run():
    x0 = torch.tensor([[[1.0, 1.0], [1.0, 1.0]]], dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor([[0, 1]], dtype=torch.int64)
    u0 = torch.tensor(1.0, dtype=torch.float64)
    u1 = transposed(torch.tensor([[[1.0, 1.0], [1.0, 1.0]]], dtype=torch.float64))
    u2 = torch.tensor([[[1.0, 1.0], [1.0, 1.0]]], dtype=torch.float64)
    v1 = program(x0, x1)
    (g0,) = grad([v1], [x0], cotangents=[u0], keep_graph=True, create_graph=True)
    (g1,) = grad([g0], [x0], cotangents=[u1], keep_graph=True, create_graph=True)
    (g2,) = grad([g1], [x0], cotangents=[u2])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def transposed(tensor):
    """The same values in column-major order."""
    axes = list(reversed(range(tensor.dim())))
    return tensor.permute(axes).contiguous().permute(axes).detach()


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
