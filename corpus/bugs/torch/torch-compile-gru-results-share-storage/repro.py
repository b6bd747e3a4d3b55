"""wrong-value with gru, neg: v0[0, 0, 0] is -0.999999367419481, and should be
0.999999367419481

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0, x1, x2, x3, x4, x5):
    v0, v1 = torch.gru(x0, x1, [x2, x3, x4, x5], True, 1, 0.0, True, False, False)
    torch._dynamo.graph_break()
    v1.neg_()
    return v0


def run():
    x0 = torch.tensor([[[1.0]]], dtype=torch.float64)
    x1 = torch.tensor([[[1.0, 1.0]]], dtype=torch.float64)
    x2 = torch.full([6, 1], 1.0, dtype=torch.float64)
    x3 = torch.full([6, 2], 1.0, dtype=torch.float64)
    x4 = torch.full([6], 1.0, dtype=torch.float64)
    x5 = torch.full([6], 1.0, dtype=torch.float64)
    v0 = compiled_in_pieces(program)(x0, x1, x2, x3, x4, x5)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 0.9999993674194808
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 3.5441447465338316e-14


def elements(tensor):
    """A complex one gives its real part and then its imaginary part."""
    dense = tensor.detach().to_dense().cpu().clone()
    return [
        float(x)
        for x in (torch.view_as_real(dense) if dense.is_complex() else dense).flatten().tolist()
    ]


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
