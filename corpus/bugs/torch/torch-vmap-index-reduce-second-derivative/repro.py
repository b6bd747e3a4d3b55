"""exception with unsqueeze, index_reduce: RuntimeError: accessing `data` under vmap transform
is not allowed

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2):
    v0 = x0.unsqueeze(0)
    v1 = torch.index_reduce(v0, 1, x1, x2, 'prod', include_self=True)
    return v1


def run():
    x0 = torch.tensor([1.0], dtype=torch.float64)
    x1 = torch.tensor([0, 0], dtype=torch.int64)
    x2 = torch.tensor([[0.0, 0.0]], dtype=torch.float64)
    u0 = torch.tensor([[1.0]], dtype=torch.float64)
    u1 = torch.tensor([1.0], dtype=torch.float64)
    u2 = torch.tensor([1.0], dtype=torch.float64)
    v1 = program(x0, x1, x2)

    def function(x0):
        v1 = program(x0, x1, x2)
        return [v1]

    (g0,) = vjp(function, [x0], cotangents=[u0])

    def query(u1):
        def function(x2):
            def function(x0):
                v1 = program(x0, x1, x2)
                return [v1]

            (g0,) = vjp(function, [x0], cotangents=[u0])
            return [g0]

        (g1,) = vjp(function, [x2], cotangents=[u1])
        return [g1]

    [g1], [g2] = batched(query, [u1], [u2])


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


def vjp(function, primals, cotangents):
    _, pull_back = torch.func.vjp(function, *primals)
    return list(pull_back(cotangents))


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
