"""wrong-derivative with logcumsumexp: g0[0] is 0.999999999701904, and should be 1

Found by gradfuzz in PyTorch 2.14.1, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import torch
from torch.autograd import forward_ad


def inputs():
    x0 = torch.tensor([2.0, 10.0], dtype=torch.float64, requires_grad=True)
    return x0


def program(x0):
    v0 = torch.logcumsumexp(x0, dim=0)
    return v0


def run():
    x0 = inputs()
    u0 = torch.tensor([1.0, 1.0], dtype=torch.float64)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = jvp(function, [x0], tangents=[u0])
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0 = inputs()
    x0 = x0 + s * torch.tensor([1.0, 1.0], dtype=torch.float64)
    v0 = program(x0)
    return dot(elements(v0), [1.0, 0.0])


def check():
    result = run()
    got = 0.0 if result is None else elements(result)[0]
    right = 1.0
    print(f"PyTorch {torch.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.03125))
    return abs(got - right) <= 3.298339379398665e-11


def jvp(function, primals, tangents):
    """The tangents of the function's results, by forward mode."""
    with forward_ad.dual_level():
        results = function(*map(forward_ad.make_dual, primals, tangents))
        return [None if y is None else forward_ad.unpack_dual(y).tangent for y in results]


def elements(tensor):
    return [float(x) for x in tensor.detach().clone().flatten().tolist()]


def dot(values, weights):
    return math.fsum(value * weight for value, weight in zip(values, weights) if weight != 0)


def derivative(function, *steps):
    """At 0, once in each argument: central differences, with Richardson extrapolation."""
    table = []
    for scale in (1, 1 / 2, 1 / 4, 1 / 8):
        corners = itertools.product(*[(scale * step, -scale * step) for step in steps])
        table.append(math.fsum(function(*at) / math.prod(2 * h for h in at) for at in corners))
    for gain in (4, 16, 64):
        table = [(gain * fine - coarse) / (gain - 1) for coarse, fine in zip(table, table[1:])]
    return table[0]


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(0 if check() else 1)
