"""MLX calls that are not ops. The worker runs them, and a reproducer copies those it needs."""

from __future__ import annotations

from typing import Sequence

import mlx.core as mx
import numpy as np

from ...adapter import Function, Tensor, Tensors


def configure(device: str) -> None:
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data: object, dtype: str = "float64") -> Tensor:
    """Only the CPU has float64."""
    if dtype == "complex128":
        raise NotImplementedError("MLX has no complex128")
    if dtype == "complex64":
        return mx.array(np.array(data, np.complex64))
    with mx.stream(mx.cpu):
        doubles = mx.array(np.array(data, np.float64), mx.float64)
        return doubles.astype(getattr(mx, dtype.replace("bool", "bool_")))


def transposed(x: Tensor) -> Tensor:
    """The same values in column-major order."""
    return mx.contiguous(x.T).T


def strided(x: Tensor) -> Tensor:
    """The same values in every second element of a buffer."""
    return mx.stack([mx.zeros_like(x), x], axis=-1)[..., 1]


def broadcast(x: Tensor) -> Tensor:
    """The same values, which are all equal, in one element with every stride 0."""
    return mx.broadcast_to(x.reshape(-1)[0], x.shape) if x.size else x


def permuted(x: Tensor, order: list[int]) -> Tensor:
    """The same values, with the axes in this order in memory, the outermost first."""
    back = [order.index(axis) for axis in range(len(order))]
    return mx.contiguous(x.transpose(order)).transpose(back)


def channels_last(x: Tensor) -> Tensor:
    return permuted(x, [0, *range(2, x.ndim), 1])


def sliced(x: Tensor) -> Tensor:
    """The same values at the start of each row of a buffer whose rows are 3 elements longer."""
    return mx.concatenate([x, mx.zeros([*x.shape[:-1], 3], x.dtype)], axis=-1)[..., :-3]


def unaligned(x: Tensor) -> Tensor:
    """The same values, from the second element of a buffer on."""
    return mx.concatenate([mx.zeros([1], x.dtype), x.reshape(-1)])[1:].reshape(x.shape)


def seed(number: int) -> None:
    mx.random.seed(number)


def to_numpy(x: Tensor) -> Tensor:
    if x.dtype == mx.complex64:
        return np.array(x).astype(np.complex128)
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def vjp(function: Function, primals: Tensors, cotangents: Tensors) -> Tensors:
    return list(mx.vjp(function, primals, cotangents)[1])


def jvp(function: Function, primals: Tensors, tangents: Tensors) -> Tensors:
    return list(mx.jvp(function, primals, tangents)[1])


def vmap(function: Function, axes: list[int | None]) -> Function:
    mapped: Function = mx.vmap(function, tuple(axes))
    return mapped


def batched(query: Function, *rows: Tensors) -> list[Tensors]:
    """The query's results for each row of directions, by one vmap."""
    columns = mx.vmap(query)(*[mx.stack(list(column)) for column in zip(*rows)])
    return [[column[row] for column in columns] for row in range(len(rows))]


def is_inexact(x: Tensor) -> bool:
    return bool(mx.issubdtype(x.dtype, mx.inexact))


def of_inexact(function: Function, arguments: Sequence[Tensor]) -> tuple[Function, Tensors]:
    """A transform differentiates in all that it is passed, so indices and masks are bound."""

    def bound(*others: Tensor) -> Tensors:
        rest = iter(others)
        return function(*[next(rest) if is_inexact(x) else x for x in arguments])

    return bound, [x for x in arguments if is_inexact(x)]


def per_sample(function: Function, axes: list[int | None]) -> Function:
    """A vmap whose backward pass takes a gradient for each row, and sums the shared ones."""

    def gradients(row: Tensors, cotangents: Tensors) -> Tensors:
        def loss(*arguments: Tensor) -> Tensor:
            pairs = zip(function(*arguments), cotangents)
            return sum(
                ((y * u.conj()).real.sum() for y, u in pairs if is_inexact(y)), mx.array(0.0)
            )

        bound, primals = of_inexact(loss, row)
        return list(mx.grad(lambda xs: bound(*xs))(primals))

    def backward(arguments: Tensors, cotangents: Tensors, _: Tensors) -> Tensors:
        rows = iter(mx.vmap(gradients, (list(axes), 0))(arguments, cotangents))
        return [
            (next(rows).sum(0) if axis is None else mx.moveaxis(next(rows), 0, axis))
            if is_inexact(x)
            else mx.zeros_like(x)
            for x, axis in zip(arguments, axes)
        ]

    mapped = mx.custom_function(lambda arguments: vmap(function, axes)(*arguments))
    mapped.vjp(backward)
    return lambda *arguments: list(mapped(list(arguments)))


def checkpoint(region: Function, *arguments: Tensor) -> Tensors:
    bound, primals = of_inexact(region, arguments)
    return list(mx.checkpoint(bound)(*primals))
