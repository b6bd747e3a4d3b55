"""exception with to: RuntimeError: view_as_real doesn't work on unresolved conjugated tensors.
To resolve the conjugate tensor so you can view it as real, use self.resolve_conj();
however, be warned that the resulting te

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = x0.to(torch.complex128)
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    u0 = conjugated(torch.tensor(1.0+1.0j, dtype=torch.complex128))
    v0 = compiled(program, backend='aot_eager_decomp_partition')(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def conjugated(tensor):
    """The same values, as a lazily conjugated view."""
    return tensor.conj_physical().conj().detach()


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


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
