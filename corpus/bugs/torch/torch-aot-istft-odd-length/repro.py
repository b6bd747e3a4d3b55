"""exception with istft: AssertionError: Expected input.size(2) == n_fft, got 4 != 5

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1):
    v0 = torch.istft(x1, x0.shape[0], 1, window=x0.real, normalized=False, onesided=True)
    return v0


def run():
    x0 = torch.full([5], 1.0+1.0j, dtype=torch.complex128)
    x1 = torch.full([1, 3, 2], 1.0+1.0j, dtype=torch.complex128)
    v0 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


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
