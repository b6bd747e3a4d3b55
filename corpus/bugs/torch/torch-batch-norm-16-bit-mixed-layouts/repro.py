"""wrong-derivative with batch_norm, sin: g0[1] is 6.71875, and should be 6.33592890868682

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0, x1):
    v0 = F.batch_norm(x0, None, None, weight=x1, bias=None, training=True, eps=1.0)
    v1 = torch.sin(v0)
    return v1


def run():
    x0 = channels_last(torch.tensor(uniform([2, 2, 56, 41], 883197, -2.0, 2.0,
        gap=0.125).astype(np.float32), dtype=torch.float16))
    x1 = torch.tensor(np.full([2], 1.0).astype(np.float32), dtype=torch.float16,
        requires_grad=True)
    u0 = torch.tensor(np.full([2, 2, 56, 41], 1.0).astype(np.float32), dtype=torch.float16)
    v1 = program(x0, x1)
    (g0,) = grad([v1], [x1], cotangents=[u0])
    return g0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[1]
    right = 6.335928908686819
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.02311530778299102


def channels_last(tensor):
    """The same values, with axis 1 the innermost in memory."""
    return tensor.new_empty(tensor.movedim(1, -1).shape).movedim(-1, 1).copy_(tensor).detach()


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def elements(tensor):
    return [float(x) for x in tensor.detach().cpu().clone().flatten().tolist()]


def uniform(shape, seed, low, high, gap=0.0):
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
