"""wrong-value with clone, expand, threshold: v1 is 0, and should be 2

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0):
    v0 = x0.clone()
    v1 = v0.expand([])
    F.threshold(v1, 0.5, 2.0, inplace=True)
    return v1


def run():
    x0 = torch.tensor(-1e+17, dtype=torch.float64)
    v1 = compiled(program, backend='aot_eager_decomp_partition')(x0)
    return v1


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 2.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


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
