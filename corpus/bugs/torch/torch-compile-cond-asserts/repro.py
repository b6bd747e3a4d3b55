"""exception with sum, add: BackendCompilerFailed: backend='inductor'  AssertionError: expected
b_val == 1 when a_val == 1, got b_val=0

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3):
    def then():
        return [x3]
    def otherwise():
        v1 = torch.sum(x0)
        v2 = torch.add(x2, v1)
        return [v2]
    (v0,) = branch(x1, then, otherwise)
    return v0


def run():
    x0 = torch.tensor([1.0, 1.0], dtype=torch.float64, requires_grad=True)
    x1 = torch.tensor(False, dtype=torch.bool)
    x2 = torch.tensor([1.0], dtype=torch.float64)
    x3 = torch.tensor([1.0], dtype=torch.float64)
    v0 = compiled(program, x0, x1, x2, x3)(x0, x1, x2, x3)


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


def owned(tensors):
    """torch.cond takes only results that alias nothing, with the same strides on both sides."""
    return tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors)


def branch(condition, then, otherwise):
    return list(torch.cond(condition, lambda: owned(then()), lambda: owned(otherwise()), ()))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
