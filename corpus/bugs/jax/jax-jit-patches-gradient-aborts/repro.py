"""crash with im2col: the worker was killed by signal 6 (Aborted). It printed:

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import faulthandler
import subprocess
import sys

import numpy as np
import jax
import jax.numpy as jnp
from jax import lax


def program(x0):
    v0 = patches(x0, [2, 2], [2, 2], [1, 1], [1, 1])
    return v0


def answers(x0, u0):
    v0 = program(x0)

    def function(x0):
        v0 = program(x0)
        return [v0]

    (g0,) = vjp(function, [x0], cotangents=[u0])
    return [v0, g0]


def run():
    x0 = tensor([[[[1.0, 1.0, 1.0, 1.0]]]])
    u0 = tensor([[[1.0, 1.0, 1.0], [1.0, 1.0, 1.0], [1.0, 1.0, 1.0], [1.0, 1.0, 1.0]]])
    v0, g0 = compiled(answers, x0, u0)(x0, u0)


def check():
    return survives(run, seconds=120.0)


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


def patches(x, kernel, stride, padding, dilation):
    pairs = list(zip(padding, padding))
    return lax.collapse(
        lax.conv_general_dilated_patches(x, kernel, stride, pairs, None, dilation), 2
    )


def compiled(function, *examples):
    """Without LLVM's optimizer and XLA's fusion emitters, which take most of a compilation."""
    options = {
        "xla_backend_optimization_level": 0,
        "xla_llvm_disable_expensive_passes": True,
        "xla_cpu_use_fusion_emitters": False,
        "xla_cpu_parallel_codegen_split_count": 1,
        "xla_disable_hlo_passes": "constant_folding",
    }
    executable = jax.jit(function).lower(*examples).compile(options)
    return executable


def survives(function, seconds):
    """Calls the function in a new process, which must not die, hang or raise."""
    orderly = 42
    if sys.argv[1:] != ["child"]:
        status = subprocess.run([sys.executable, sys.argv[0], "child"]).returncode
        print("It ended in good order." if status == orderly else f"It died, with status {status}.")
        return status == orderly
    faulthandler.enable()
    faulthandler.dump_traceback_later(seconds, exit=True)
    function()
    faulthandler.cancel_dump_traceback_later()
    sys.exit(orderly)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if all(check() for _ in range(12)) else 1)
