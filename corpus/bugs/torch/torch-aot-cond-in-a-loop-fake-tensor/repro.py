"""exception with clone: TorchRuntimeError: RuntimeError when making fake tensor call

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3, x4):
    v0 = x2.clone()
    v1 = x0.clone()
    def then():
        v5 = v1.clone()
        return [x4, v5, v0]
    def otherwise():
        return [x3, v1, v0]
    v2, v3, v4 = branch(x1, then, otherwise)
    return v4


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64)
    x1 = torch.tensor(False, dtype=torch.bool)
    x2 = torch.tensor([1.0], dtype=torch.float64)
    x3 = torch.tensor(1.0, dtype=torch.float64)
    x4 = torch.tensor(1.0, dtype=torch.float64)
    v4 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1, x2, x3, x4)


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


def owned(tensors):
    """torch.cond takes only results that alias nothing, with the same strides on both sides."""
    return tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors)


def branch(condition, then, otherwise):
    return list(torch.cond(condition, lambda: owned(then()), lambda: owned(otherwise()), ()))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
