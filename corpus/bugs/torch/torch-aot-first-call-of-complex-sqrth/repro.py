"""wrong-value with fftn, transpose, conj, matmul, matrix_sqrth: v4[1, 2].imag is 0, and should
be 0.700319830404925

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = torch.fft.fftn(x0, None, dim=[0], norm='backward')
    v1 = v0.transpose(0, 1)
    v2 = torch.conj(v1)
    v3 = torch.matmul(v0, v2)
    v4 = torch.linalg.matrix_sqrth(v3)
    return v4


def run():
    x0 = torch.tensor([[-0.476, 0.148, 1.567], [-0.172, 4.473, -1.481], [-4.855, 0.624, 0.527]],
        dtype=torch.float64)
    v4 = compiled(program, backend='aot_eager_decomp_partition')(x0)
    return v4


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[11]
    right = 0.7003198304049251
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 6.893055021934406e-11


def elements(tensor):
    """A complex one gives its real part and then its imaginary part."""
    dense = tensor.detach().to_dense().cpu().clone()
    return [
        float(x)
        for x in (torch.view_as_real(dense) if dense.is_complex() else dense).flatten().tolist()
    ]


def compiled(function, **options):
    """The function as one graph. It raises rather than run eagerly."""

    def traced(*arguments):
        return function(*arguments), torch.compiler.is_compiling()

    # A full reset would also drop what shape inference has cached.
    torch._dynamo.reset_code_caches()
    optimized = torch.compile(traced, **{"fullgraph": True, "dynamic": False, **options})

    def call(*arguments):
        results, was_compiled = optimized(*arguments)
        if not was_compiled:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
