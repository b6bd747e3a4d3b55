"""exception with clone, neg: RuntimeError: a leaf Variable that requires grad is being used in
an in-place operation.

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = x0.clone()
    torch._dynamo.graph_break()
    v0.neg_()
    return v0


def run():
    x0 = transposed(torch.tensor([[1.0, 1.0], [1.0, 1.0]],
        dtype=torch.float64)).requires_grad_()
    u0 = torch.tensor([[1.0, 1.0], [1.0, 1.0]], dtype=torch.float64)
    v0 = compiled_in_pieces(program, backend='aot_eager_decomp_partition')(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0], keep_graph=True, create_graph=True)


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def transposed(tensor):
    """The same values in column-major order."""
    axes = list(reversed(range(tensor.dim())))
    return tensor.permute(axes).contiguous().permute(axes).detach()


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


def compiled_in_pieces(program, **options):
    """With graph breaks allowed. It raises if no piece at all was compiled."""
    torch._dynamo.reset_code_caches()
    optimized = torch.compile(program, **{"dynamic": False, **options})
    counts = torch._dynamo.utils.counters["stats"]
    before = counts["unique_graphs"]

    def call(*inputs):
        results = optimized(*inputs)
        if counts["unique_graphs"] == before:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
