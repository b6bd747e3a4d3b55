"""JAX calls that are not ops. The worker runs them, and a reproducer copies those it needs."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ...adapter import Function, Tensor, Tensors


def configure(device: str) -> None:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    platform, _, index = device.partition(":")
    if platform == "cpu":
        # JAX would otherwise open every GPU too.
        jax.config.update("jax_platforms", platform)
    jax.config.update("jax_default_device", jax.devices(platform)[int(index or 0)])


def tensor(data: object, dtype: str = "float64") -> Tensor:
    return jax.device_put(np.array(data, np.float64).astype(jnp.dtype(dtype)))


def to_numpy(x: Tensor) -> Tensor:
    return np.asarray(x).astype(np.float64)


def vjp(function: Function, primals: Tensors, cotangents: Tensors) -> Tensors:
    _, pull_back = jax.vjp(function, *primals)
    return list(pull_back(cotangents))


def jvp(function: Function, primals: Tensors, tangents: Tensors) -> Tensors:
    return list(jax.jvp(function, primals, tangents)[1])


def traced(function: Function) -> Function:
    """JAX compiles a branch or a loop as a whole in any case, and this keeps the result."""
    jitted: Function = jax.jit(function)
    return jitted


def branch(condition: Tensor, then: Function, otherwise: Function) -> Tensors:
    return list(lax.cond(condition, then, otherwise))


def for_loop(trips: int, body: Function, carried: Tensors) -> Tensors:
    return list(lax.scan(lambda state, i: (body(i, *state), None), carried, jnp.arange(trips))[0])


def while_loop(limit: int, body: Function, go_on: Tensor, carried: Tensors) -> Tensors:
    """A bounded scan, as lax.while_loop has no reverse mode."""

    def trip(i: Tensor, *state: Tensor) -> Tensors:
        return branch(state[0], lambda: body(i, *state[1:]), lambda: list(state))

    return for_loop(limit, trip, [go_on, *carried])[1:]


def checkpoint(region: Function, *arguments: Tensor) -> Tensors:
    return list(jax.checkpoint(region)(*arguments))
