"""The kernels again, each with a further attribute that says which bug to plant."""

import kernels

import gradfuzz
from gradfuzz.plugin import DECLARED

BUGS = [None, "zero", "doubled", "element", "tail", "accumulator"]


def with_bugs(declared):
    def function(*arguments):
        kernels.BUG = arguments[-1]
        return declared.function(*arguments[:-1])

    return declared._replace(
        function=function,
        reference=lambda *arguments: declared.reference(*arguments[:-1]),
        attributes={**declared.attributes, "bug": BUGS},
    )


DECLARED[:] = map(with_bugs, DECLARED)


@gradfuzz.op(["...,n", "n"])
def centered_norm(x, weight):
    centered = x - x.mean(-1, keepdim=True)
    return centered * (centered.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * weight


@gradfuzz.op(["n,64", "64", "n,64"], domain=["any", "any", "mask"], constants=[1], detached=[1])
def masked_scale(x, table, mask):
    y = x * table * mask
    return y, None, y.sum(-1)
