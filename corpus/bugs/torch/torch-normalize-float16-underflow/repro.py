"""wrong-derivative with normalize: g0[0, 0, 206] is 4.76837158203125e-06, and should be
1.07009108999017e-05

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.normalize(x0, p=1.0, dim=2, eps=9.5367431640625e-07)
    return v0


def run():
    x0 = torch.tensor(np.full([1, 1, 491], 1.0).astype(np.float32), dtype=torch.float16,
        requires_grad=True)
    u0 = torch.tensor(np.random.RandomState(135037).random_sample([1, 1,
        491]).astype(np.float32), dtype=torch.float16)
    v0 = program(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return g0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[206]
    right = 1.070091089990172e-05
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 6.636861454323102e-07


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


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
