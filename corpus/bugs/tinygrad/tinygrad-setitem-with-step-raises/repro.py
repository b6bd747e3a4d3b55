"""exception with slice_scatter: IndexError: shape mismatch: objects cannot be broadcast to a
single shape ((1, 1, 3), (1, 1, 2), (1, 1, 3))

Found by gradfuzz in tinygrad 0.14.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import importlib.metadata
import tinygrad


def program(x0, x1):
    v0 = assigned(x0, np.s_[:, :, 0:2:2], x1)
    return v0


def answers(x0, x1):
    v0 = program(x0, x1)
    return [v0]


def run():
    x0 = tensor([[[1.0, 1.0, 1.0]]])
    x1 = tensor([[[1.0]]])
    (v0,) = compiled(answers, x0, x1)(x0, x1)


def check():
    run()
    print(f"tinygrad {importlib.metadata.version('tinygrad')}", "raises nothing.")
    return True


def configure(device):
    tinygrad.Context(DEV=device.upper()).__enter__()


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


def assigned(x, where, source):
    y = x.clone()
    y[where] = source
    return y


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
