"""exception with det: RuntimeError: Pivots given to lu_solve must all be greater or equal to
1. Did you properly pass the result of lu_factor?

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import torch


def program(x0):
    v0 = torch.linalg.det(x0)
    return v0


def run():
    x0 = torch.tensor((uniform([2, 251, 251], 1, -0.001953125, 0.001953125) + 1.0 * np.eye(251,
        251)), dtype=torch.float32, requires_grad=True)
    u0 = torch.tensor(np.full([2], 1.0), dtype=torch.float32)
    v0 = program(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def use_threads(count):
    torch.set_num_threads(count)


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def uniform(shape, seed, low, high, gap=0.0):
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


if __name__ == "__main__":
    torch.set_num_threads(1)
    use_threads(2)
    sys.exit(0 if check() else 1)
