"""wrong-value with clone, unfold, index_fill: v0[2, 0] is 0, and should be 1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2):
    v0 = x1.clone()
    v1 = v0.unfold(-2, 2, 3)
    v1.index_fill_(0, x0, 3.0)
    return v1, v0


def run():
    x0 = torch.tensor([0], dtype=torch.int64)
    x1 = torch.tensor([[1.0], [1.0], [1.0]], dtype=torch.float64, requires_grad=True)
    x2 = torch.tensor([1.0], dtype=torch.float64, requires_grad=True)
    v1, v0 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1, x2)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[2]
    right = 1.0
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
