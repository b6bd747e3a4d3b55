"""wrong-value with erfcx: v0 is 0, and should be 0.0211951781591665

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import jax
import jax.numpy as jnp
from jax.scipy import special


def program(x0):
    v0 = special.erfcx(x0)
    return v0


def run():
    x0 = tensor(26.6)
    v0 = program(x0)
    return v0


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().view(float).tolist()[0]
    right = 0.021195178159166477
    print(f"JAX {jax.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 1.6000009259208775e-16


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


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
