"""exception with eigh: RuntimeError: Expected isFloatingType(grad.scalar_type()) ||
(input_is_complex == grad_is_complex) to be true, but got false.  (Could this error message
be improved?  If so, please report an enhanceme

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0, v1 = hermitian_projectors(*torch.linalg.eigh(x0, 'L'))
    return v0, v1


def run():
    x0 = torch.tensor([[1.0+1.0j]], dtype=torch.complex128)
    u0 = torch.tensor([1.0], dtype=torch.float64)
    u1 = torch.tensor([[[1.0+1.0j]]], dtype=torch.complex128)
    u2 = torch.tensor([[1.0+1.0j]], dtype=torch.complex128)
    v0, v1 = program(x0)

    def function(x0):
        v0, v1 = program(x0)
        return [v0, v1]

    (g0,) = vjp(function, [x0], cotangents=[u0, u1])

    def function(u0):
        def function(x0):
            v0, v1 = program(x0)
            return [v0, v1]

        (g0,) = vjp(function, [x0], cotangents=[u0, u1])
        return [g0]

    (g1,) = vjp(function, [u0], cotangents=[u2])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def vjp(function, primals, cotangents):
    _, pull_back = torch.func.vjp(function, *primals)
    return list(pull_back(cotangents))


def hermitian_projectors(values, vectors):
    """The eigenvalues, and the projection onto each eigenvector."""
    return [values, vectors.mT.unsqueeze(-1) * vectors.mH.unsqueeze(-2)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
