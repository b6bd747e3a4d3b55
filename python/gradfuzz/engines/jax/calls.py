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
    wide = np.array(data, np.complex128 if "complex" in dtype else np.float64)
    return jax.device_put(wide.astype(jnp.dtype(dtype)))


def to_numpy(x: Tensor) -> Tensor:
    return np.asarray(x).astype(np.complex128 if jnp.iscomplexobj(x) else np.float64)


def vjp(function: Function, primals: Tensors, cotangents: Tensors) -> Tensors:
    """JAX's cotangents and gradients are the conjugates of PyTorch's, which a case has."""
    _, pull_back = jax.vjp(function, *primals)
    return conjugates(pull_back(conjugates(cotangents)))


def conjugates(tensors: Tensors) -> Tensors:
    return [x.conj() if jnp.iscomplexobj(x) else x for x in tensors]


def vmap(function: Function, axes: list[int | None]) -> Function:
    mapped: Function = jax.vmap(function, tuple(axes))
    return mapped


def per_sample(function: Function, axes: list[int | None]) -> Function:
    """A vmap whose backward pass takes a gradient for each row, and sums the shared ones."""

    def backward(arguments: Tensors, cotangents: Tensors) -> tuple[Tensor, ...]:
        def gradients(row: Tensors, own: Tensors) -> Tensors:
            found = jax.vjp(function, *row)[1](own)
            return [g if jnp.issubdtype(x.dtype, jnp.inexact) else None for g, x in zip(found, row)]

        in_rows = [0 if isinstance(u, jax.Array) else None for u in cotangents]
        cotangents = [u if axis == 0 else u[0, ...] for u, axis in zip(cotangents, in_rows)]
        rows = jax.vmap(gradients, (list(axes), in_rows))(list(arguments), cotangents)
        return tuple(
            None if g is None else g.sum(0) if axis is None else jnp.moveaxis(g, 0, axis)
            for g, axis in zip(rows, axes)
        )

    mapped = jax.custom_vjp(vmap(function, axes))
    mapped.defvjp(lambda *arguments: (mapped(*arguments), arguments), backward)
    custom: Function = mapped
    return custom


def batched(query: Function, *rows: Tensors) -> list[Tensors]:
    """The query's results for each row of directions, by one vmap."""
    columns = jax.vmap(query)(*map(jnp.stack, zip(*rows)))
    return [[column[row] for column in columns] for row in range(len(rows))]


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
