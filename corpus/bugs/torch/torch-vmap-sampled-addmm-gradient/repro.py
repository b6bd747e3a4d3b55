"""exception with sparse_sampled_addmm: RuntimeError: Sparse CSR tensors do not have
is_contiguous

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3):
    v0 = torch.sparse.sampled_addmm(x0.sparse_mask(x1.relu().to_sparse()).to_sparse_csr(), x2, x3).to_dense()
    return v0


def run():
    x0 = torch.tensor([[1.0]], dtype=torch.float64)
    x1 = torch.tensor([[1.0]], dtype=torch.float64)
    x2 = torch.tensor([[1.0]], dtype=torch.float64, requires_grad=True)
    x3 = torch.tensor([[1.0]], dtype=torch.float64)
    u0 = torch.tensor([[1.0]], dtype=torch.float64)
    v0 = program(x0, x1, x2, x3)

    def query(u0):
        (g0,) = grad([v0], [x2], cotangents=[u0])
        return [g0]

    [g0], [g1] = batched(query, [u0], [u0])


def check():
    run()
    print(f"PyTorch {torch.__version__}", "raises nothing.")
    return True


def batched(query, *rows):
    """The query's results for each row of directions, by one vmap."""
    is_none = []

    def present(*directions):
        results = query(*directions)
        is_none.extend(y is None for y in results)
        return [*(y for y in results if y is not None), directions[0]]

    found = iter(torch.vmap(present)(*map(torch.stack, zip(*rows))))
    columns = [[None] * len(rows) if none else next(found) for none in is_none]
    return [[column[row] for column in columns] for row in range(len(rows))]


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    xs = [x for x in inputs if x.requires_grad]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = zip(*pairs)
    found = iter(torch.autograd.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
