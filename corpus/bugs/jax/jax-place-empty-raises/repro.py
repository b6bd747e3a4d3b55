"""exception with masked_scatter: ValueError: Cannot place values from an empty array

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import jax
import jax.numpy as jnp


def program(x0, x1, x2):
    v0 = jnp.place(x0, jnp.broadcast_to(x1, x0.shape), x2, inplace=False)
    return v0


def run():
    x0 = tensor(np.zeros([0]))
    x1 = tensor(True, 'bool')
    x2 = tensor(np.zeros([0]))
    v0 = program(x0, x1, x2)


def check():
    run()
    print(f"JAX {jax.__version__}", "raises nothing.")
    return True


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


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
