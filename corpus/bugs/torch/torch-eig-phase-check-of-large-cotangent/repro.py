"""exception with eig, sum, mul: RuntimeError: linalg_eig_backward: The eigenvectors in the
complex case are specified up to multiplication by e^{i phi}. The specified loss function
depends on this quantity, so it is ill-defined.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1):
    v0, v1 = projectors(*torch.linalg.eig(x0))
    v2 = torch.sum(v1)
    v3 = torch.mul(x1, v2)
    v4 = torch.mul(v3, v3)
    return v4


def run():
    x0 = torch.full([2, 2, 2], 1.0+1.0j, dtype=torch.complex64, requires_grad=True)
    x1 = torch.tensor([[[0.5+5.3j, 0.7-3.5j], [0.3+6.6j, 2.0+2.4j]],
        [[0.4+1.0j, 0.0-5.9j], [21.0-4.1j, 44.0+5.1j]]], dtype=torch.complex128)
    u0 = torch.tensor([[[1.5+0.7j, 2.5+0.3j], [1.2+0.9j, 1.8+0.4j]],
        [[2.2+0.6j, 0.5+1.5j], [0.7+2.5j, 0.3+1.2j]]], dtype=torch.complex128)
    v4 = program(x0, x1)
    (g0,) = grad([v4], [x0], cotangents=[u0])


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


def order_of(eigenvalues):
    return (eigenvalues.real + eigenvalues.imag / 2).argsort()


def in_order(eigenvalues):
    return eigenvalues.gather(-1, order_of(eigenvalues))


def projectors(values, vectors):
    """The eigenvalues in a fixed order, and the projection onto each eigenvector."""
    vectors = vectors.gather(-1, order_of(values).unsqueeze(-2).expand_as(vectors))
    return [in_order(values), vectors.mT.unsqueeze(-1) * torch.linalg.inv(vectors).unsqueeze(-2)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
