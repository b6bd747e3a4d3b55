"""wrong-value with interpolate: v0[0, 0, 0, 0, 0] is nan, and should be 1

Found by gradfuzz in tinygrad 0.14.0, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import importlib
import sys

import numpy as np
import importlib.metadata
import tinygrad


def program(x0):
    v0 = x0.interpolate([1, 1, 1], 'linear', True)
    return v0


def answers(x0):
    v0 = program(x0)
    return [v0]


def run():
    x0 = tensor([[[[[1.0]]]]])
    (v0,) = compiled(answers, x0)(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 1.0
    print(f"tinygrad {importlib.metadata.version('tinygrad')}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 3.2240876635117363e-13


def configure(device):
    name = device.upper()
    # In a string, what follows the colon would name a renderer.
    target = tinygrad.helpers.Target(device=name) if ":" in name else name
    tinygrad.Context(DEV=target, ALLOW_TF32=0).__enter__()


def tensor(data, dtype="float64"):
    if dtype == "bfloat16":
        return tensor(data, "float32").cast(dtype).realize()
    return tinygrad.Tensor(np.array(data, np.float64).astype(dtype)).realize()


def to_numpy(x):
    return np.asarray(x.numpy(), np.float64)


def compiled(function, *examples):
    """Realizes all results in one schedule. One that was realized early would have no gradient."""

    def call(*arguments):
        results = function(*arguments)
        if results is not None:
            tinygrad.Tensor.realize(*(results if isinstance(results, (list, tuple)) else [results]))
        return results

    return call


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
