"""wrong-value with eig: v1[0, 1, 0].real is 0, and should be -0.0952380952380952

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0, v1 = projectors(*torch.linalg.eig(x0))
    return v1


def run():
    x0 = torch.tensor([[0.0, -1e-30], [2.0, 21.0]], dtype=torch.float64)
    v1 = program(x0)
    return v1


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[4]
    right = -0.09523809523809525
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 1.179797000836726e-13


def elements(tensor):
    """A complex one gives its real part and then its imaginary part."""
    dense = tensor.detach().to_dense().cpu().clone()
    return [
        float(x)
        for x in (torch.view_as_real(dense) if dense.is_complex() else dense).flatten().tolist()
    ]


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
