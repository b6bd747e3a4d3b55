"""wrong-derivative with index_select: g0[0, 0] is 256, and should be 263

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import jax
import jax.numpy as jnp


def program(x0, x1):
    v0 = jnp.take(x0, x1, axis=0)
    return v0


def answers(x0, x1, u0):
    v0 = program(x0, x1)

    def function(x0):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])
    return [v0, g0]


def run():
    x0 = tensor(np.full([1, 2], 1.0).astype(np.float32), 'bfloat16')
    x1 = tensor(np.floor(np.random.RandomState(908140).random_sample([263])), 'int64')
    u0 = tensor(np.full([263, 2], 1.0).astype(np.float32), 'bfloat16')
    v0, g0 = compiled(answers, x0, x1, u0)(x0, x1, u0)
    return g0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = 263.0
    print(f"JAX {jax.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 4.110391893174438


def configure(device):
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    platform, _, index = device.partition(":")
    if platform == "cpu":
        # JAX would otherwise open every GPU too.
        jax.config.update("jax_platforms", platform)
    jax.config.update("jax_default_device", jax.devices(platform)[int(index or 0)])


def tensor(data, dtype="float64"):
    return jax.device_put(np.array(data, np.float64).astype(jnp.dtype(dtype)))


def to_numpy(x):
    return np.asarray(x).astype(np.float64)


def vjp(function, primals, cotangents):
    _, pull_back = jax.vjp(function, *primals)
    return list(pull_back(cotangents))


def compiled(function, *examples):
    """An XLA executable, which has no way to fall back."""
    executable = jax.jit(function).lower(*examples).compile()
    return executable


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
