"""exception with lerp: BackendCompilerFailed: backend='aot_eager_decomp_partition'
RuntimeError: required rank 4 tensor to use channels_last format

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2):
    v0 = torch.lerp(x0, x1, x2)
    return v0


def run():
    x0 = channels_last(torch.tensor([[[[1.0], [1.0]]]], dtype=torch.float64))
    x1 = torch.tensor(1.0, dtype=torch.float64)
    x2 = torch.tensor(1.0, dtype=torch.float64)
    v0 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1, x2)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def channels_last(tensor):
    """The same values, with axis 1 the innermost in memory."""
    return tensor.new_empty(tensor.movedim(1, -1).shape).movedim(-1, 1).copy_(tensor).detach()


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
