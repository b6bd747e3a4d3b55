"""exception with affine_grid: BackendCompilerFailed: backend='inductor'  RuntimeError: The
tensor has a non-zero number of elements, but its data is not allocated yet.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch
import torch.nn.functional as F


def program(x0):
    v0 = F.affine_grid(x0, [1, 1, 1, 1], align_corners=False)
    return v0


def run():
    x0 = torch.full([1, 2, 3], 1.0, dtype=torch.float64, requires_grad=True)
    v0 = compiled(program, x0)(x0)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def compiled(function, *examples, **options):
    """The function as one graph. It raises rather than run eagerly."""

    def traced(*arguments):
        return function(*arguments), torch.compiler.is_compiling()

    torch.compiler.reset()
    optimized = torch.compile(traced, fullgraph=True, dynamic=False, **options)

    def call(*arguments):
        results, was_compiled = optimized(*arguments)
        if not was_compiled:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
