"""exception with unsafe_masked_index: InductorError: AssertionError: Expected stride is not
None and len(index) == len(stride)

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2):
    v0 = torch.ops.aten._unsafe_masked_index(x0, x1, [x2], 0.0)
    return v0


def run():
    x0 = torch.tensor([1.0], dtype=torch.float64)
    x1 = torch.tensor(True, dtype=torch.bool)
    x2 = torch.tensor([0], dtype=torch.int64)
    v0 = compiled(program)(x0, x1, x2)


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
