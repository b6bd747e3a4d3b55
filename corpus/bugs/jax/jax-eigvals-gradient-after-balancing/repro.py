"""wrong-derivative with eigvals: g0[1, 0] is -0.0704428410261062, and should be
-0.0704428336783457

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import itertools
import math
import sys

import numpy as np
import jax
import jax.numpy as jnp


def inputs():
    x0 = tensor([[2.0, 1.0, -21.0], [-1e-16, 0.0, 0.0], [2.0, 2.0, 2.0]])
    return x0


def program(x0):
    v0 = in_order(jnp.linalg.eigvals(x0))
    return v0


def run():
    x0 = inputs()
    u0 = tensor([2.0+2.0j, 2.0+2.0j, 2.0+1.0j], 'complex128')

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])
    return g0


def moved(s):
    """A weighted sum of the outputs, at inputs that are moved a little."""
    x0 = inputs()
    x0 = x0 + s * tensor([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
    v0 = program(x0)
    return dot(to_numpy(v0).ravel().view(float).tolist(), [2.0, 2.0, 2.0, 2.0, 2.0, 1.0])


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[3]
    right = -0.07044283367834572
    print(f"JAX {jax.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    print("Finite differences give", derivative(moved, 0.25))
    return abs(got - right) <= 3.5312929825154396e-10


def configure(device):
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    platform, _, index = device.partition(":")
    if platform == "cpu":
        # JAX would otherwise open every GPU too.
        jax.config.update("jax_platforms", platform)
    jax.config.update("jax_default_device", jax.devices(platform)[int(index or 0)])


def tensor(data, dtype="float64"):
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return jax.device_put(wide.astype(jnp.dtype(dtype)))


def to_numpy(x):
    return np.asarray(x).astype(np.complex128 if jnp.iscomplexobj(x) else np.float64)


def vjp(function, primals, cotangents):
    """JAX's cotangents and gradients are the conjugates of PyTorch's, which a case has."""
    _, pull_back = jax.vjp(function, *primals)
    return conjugates(pull_back(conjugates(cotangents)))


def conjugates(tensors):
    return [x.conj() if jnp.iscomplexobj(x) else x for x in tensors]


def in_order(eigenvalues):
    order = jnp.argsort(eigenvalues.real + eigenvalues.imag / 2)
    return jnp.take_along_axis(eigenvalues, order, -1)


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
    configure('cpu')
    sys.exit(0 if check() else 1)
