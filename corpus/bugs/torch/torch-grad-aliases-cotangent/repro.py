"""modified-input with unsqueeze: u0[0] is 2, and should be 1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import torch


def program(x0):
    v0 = x0.unsqueeze(0)
    return v0


def run():
    x0 = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    u0 = torch.tensor([1.0], dtype=torch.float64)
    u1 = torch.tensor([1.0], dtype=torch.float64)
    v0 = program(x0)
    (g0,) = backward([v0], [x0], cotangents=[u0], keep_graph=True)
    (g1,) = backward([v0], [x0], cotangents=[u1])
    return u0


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 2.2250738585072014e-308


def backward(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """torch.autograd.backward, and then what the inputs have accumulated."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and y.requires_grad]
    if pairs:
        ys, us = zip(*pairs)
        torch.autograd.backward(ys, us, keep_graph, create_graph)
    return [x.grad for x in inputs]


def elements(tensor):
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
