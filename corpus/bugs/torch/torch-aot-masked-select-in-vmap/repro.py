"""exception with masked_select: InternalTorchDynamoError: PendingUnbackedSymbolNotFound:
Pending unbacked symbols {u0} not in returned outputs BatchedTensor(lvl=1, bdim=0, value=

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1):
    def row(x0, x1):
        v0 = torch.masked_select(x0, x1)
        return [v0]
    (v0,) = vmap(row, [0, None])(x0, x1)
    return v0


def run():
    x0 = torch.tensor([1.0, 1.0], dtype=torch.float64)
    x1 = torch.tensor(False, dtype=torch.bool)
    v0 = compiled(program, backend='aot_eager_decomp_partition')(x0, x1)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def vmap(function, axes):
    mapped = torch.vmap(function, tuple(axes))
    return mapped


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
