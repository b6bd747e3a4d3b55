"""exception with xlog1py: TypeError: Called multiply with a float0 array. float0s do not
support any operations by design because they are not compatible with non-trivial vector
spaces. No implicit dtype conversion is done. Yo

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import jax
import jax.numpy as jnp
from jax.scipy import special


def program(x0, x1):
    v0 = special.xlog1py(x0, x1)
    return v0


def run():
    x0 = tensor(2, 'int64')
    x1 = tensor(1.0)
    u0 = tensor(1.0)
    v0 = program(x0, x1)

    def function(x1):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x1], cotangents=[u0])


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
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return jax.device_put(wide.astype(jnp.dtype(dtype)))


def vjp(function, primals, cotangents):
    """JAX's cotangents and gradients are the conjugates of PyTorch's, which a case has."""
    _, pull_back = jax.vjp(function, *primals)
    return conjugates(pull_back(conjugates(cotangents)))


def conjugates(tensors):
    return [x.conj() if jnp.iscomplexobj(x) else x for x in tensors]


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
