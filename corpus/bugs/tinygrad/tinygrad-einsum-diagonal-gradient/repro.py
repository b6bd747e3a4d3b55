"""exception with einsum: ValueError: cannot broadcast (2,) to new_shape=(2, 1)

Found by gradfuzz in tinygrad 0.14.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import importlib
import sys

import numpy as np
import importlib.metadata
import tinygrad


def program(x0):
    v0 = tinygrad.Tensor.einsum('iij->j', x0)
    return v0


def answers(x0, u0):
    v0 = program(x0)
    (g0,) = grad([v0], [x0], cotangents=[u0])
    return [v0, g0]


def run():
    x0 = tensor([[[1.0, 1.0]]])
    u0 = tensor([1.0, 1.0])
    v0, g0 = compiled(answers, x0, u0)(x0, u0)


def check():
    run()
    print(f"tinygrad {importlib.metadata.version('tinygrad')}", "raises nothing.")
    return True


def configure(device):
    name = device.upper()
    # In a string, what follows the colon would name a renderer.
    target = tinygrad.helpers.Target(device=name) if ":" in name else name
    tinygrad.Context(DEV=target, ALLOW_TF32=0).__enter__()


def tensor(data, dtype="float64"):
    if dtype == "bfloat16":
        return tensor(data, "float32").cast(dtype).realize()
    return tinygrad.Tensor(np.array(data, np.float64).astype(dtype)).realize()


def compiled(function, *examples):
    """Realizes all results in one schedule. One that was realized early would have no gradient."""

    def call(*arguments):
        results = function(*arguments)
        if results is not None:
            tinygrad.Tensor.realize(*(results if isinstance(results, (list, tuple)) else [results]))
        return results

    return call


def grad(outputs, inputs, cotangents, keep_graph=False, create_graph=False):
    """Tensor.gradient, summed over the outputs."""
    each = [y.gradient(*inputs, gradient=u) for y, u in zip(outputs, cotangents)]
    return [sum(terms[1:], terms[0]) for terms in zip(*each)]


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
