"""exception with typed_prod: RuntimeError: Expected isFloatingType(grad.scalar_type()) ||
(input_is_complex == grad_is_complex) to be true, but got false.  (Could this error message
be improved?  If so, please report an enhanceme

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = torch.prod(x0, dtype=torch.complex128)
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    u0 = torch.tensor(1.0+1.0j, dtype=torch.complex128)
    v0 = program(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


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
