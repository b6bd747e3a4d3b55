"""wrong-derivative with batch_norm: g1[0] is -9.4765625, and should be -9.84821861475209

Found by gradfuzz in JAX 0.10.2, on cpu.
Exits with status 1 while the bug is there, and 0 once it is fixed.
"""

import sys

import numpy as np
import jax
import jax.numpy as jnp
from jax import nn


def program(x0, x1):
    v0 = batch_norm(x0, None, None, x1, None, 0.0009765625)
    return v0


def answers(x0, x1, u0, u1):
    v0 = program(x0, x1)

    def function(x1):
        v0 = program(x0, x1)
        return [v0]

    (g0,) = vjp(function, [x1], cotangents=[u0])

    def function(x1):
        v0 = program(x0, x1)
        return [v0]

    (g1,) = vjp(function, [x1], cotangents=[u1])
    return [v0, g0, g1]


def run():
    x0 = tensor(uniform([12, 1, 513], 765002, -2.0, 2.0, gap=0.125).astype(np.float32),
        'float16')
    x1 = tensor(np.full([1], 1.0).astype(np.float32), 'float16')
    u0 = tensor(np.full([12, 1, 513], 1.0).astype(np.float32), 'float16')
    u1 = tensor(np.random.RandomState(75731).random_sample([12, 1, 513]).astype(np.float32),
        'float16')
    v0, g0, g1 = compiled(answers, x0, x1, u0, u1)(x0, x1, u0, u1)
    return g1


def check():
    result = run()
    got = 0.0 if result is None else to_numpy(result).ravel().tolist()[0]
    right = -9.848218614752087
    print(f"JAX {jax.__version__}", "gives", "no gradient" if result is None else got)
    print("The right value is", right)
    return abs(got - right) <= 0.019419096529254158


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


def batch_axes(rank):
    return (0, *range(2, rank))


def channel_affine(x, weight, bias):
    return affine(x, *[v if v is None else per_channel(v, len(x.shape)) for v in (weight, bias)])


def per_channel(vector, rank):
    """A vector that broadcasts along the second axis."""
    return vector[(slice(None),) + (None,) * (rank - 2)]


def standardize(x, axes, eps):
    """With jnp.var, as nn.standardize's own variance is documented to cancel."""
    return nn.standardize(x, axes, variance=jnp.var(x, axes, keepdims=True), epsilon=eps)


def batch_norm(x, mean, variance, weight, bias, eps):
    if mean is None:
        return channel_affine(standardize(x, batch_axes(x.ndim), eps), weight, bias)
    mean, variance = per_channel(mean, x.ndim), per_channel(variance, x.ndim)
    return channel_affine(nn.standardize(x, None, mean, variance, eps), weight, bias)


def affine(x, weight, bias):
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def uniform(shape, seed, low, high, gap=0.0):
    samples = np.random.RandomState(seed).random_sample(shape)
    return low + (high - low) * samples + np.copysign(gap, samples - 0.5)


if __name__ == "__main__":
    configure('cpu')
    sys.exit(0 if check() else 1)
