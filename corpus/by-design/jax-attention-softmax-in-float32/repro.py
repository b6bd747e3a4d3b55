"""wrong-value with scaled_dot_product_attention: v0[0, 1, 0, 0] is 1.00000002980232, and
should be 1

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import jax
import jax.numpy as jnp
from jax import nn


def program(x0, x1, x2):
    v0 = attend(x0, x1, x2, bias=None, mask=None, is_causal=False, scale=0.0 or None)
    return v0


def answers(x0, x1, x2):
    v0 = program(x0, x1, x2)
    return [v0]


def run():
    x0 = tensor([[[[1.0]], [[1.0]]]])
    x1 = tensor([[[[2.0], [2.0]], [[2.0], [3.0]]]])
    x2 = tensor([[[[1.0], [1.0]], [[1.0], [1.0]]]])
    (v0,) = compiled(answers, x0, x1, x2)(x0, x1, x2)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[1]
    right = 1.0
    print(f"JAX {jax.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 3.295560738418249e-13


def configure(device):
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    platform, _, index = device.partition(":")
    jax.config.update("jax_default_device", jax.devices(platform)[int(index or 0)])


def tensor(data, dtype="float64"):
    return jax.device_put(np.array(data, np.float64).astype(jnp.dtype(dtype)))


def to_numpy(x):
    return np.asarray(x).astype(np.float64)


def compiled(function, *examples):
    """An XLA executable, which has no way to fall back."""
    executable = jax.jit(function).lower(*examples).compile()
    return executable


def attend(query, key, value, **options):
    """JAX has the heads after the positions."""
    swapped = [x.swapaxes(1, 2) for x in (query, key, value)]
    return nn.dot_product_attention(*swapped, **options).swapaxes(1, 2)


def swapped(rank, first, second):
    order = list(range(rank))
    order[first], order[second] = order[second], order[first]
    return order


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
