"""wrong-value with log_ndtr: v0 is -224.465715834141, and should be -224.465715831414

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import jax
import jax.numpy as jnp
from jax.scipy import special


def program(x0):
    v0 = special.log_ndtr(x0)
    return v0


def answers(x0):
    v0 = program(x0)
    return [v0]


def run():
    x0 = tensor(-21.0)
    (v0,) = compiled(answers, x0)(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = -224.46571583141446
    print(f"JAX {jax.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 1.7912102773167757e-12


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


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
