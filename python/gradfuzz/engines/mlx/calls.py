"""MLX calls that are not ops. The worker runs them, and a reproducer copies those it needs."""

from __future__ import annotations

import mlx.core as mx
import numpy as np

from ...adapter import Function, Tensor, Tensors


def configure(device: str) -> None:
    mx.set_default_device(mx.cpu if device == "cpu" else mx.Device(mx.gpu, int(device[5:])))
    # mlx.nn would otherwise call a C++ compiler for each activation and rank.
    mx.disable_compile()


def tensor(data: object, dtype: str = "float64") -> Tensor:
    """Only the CPU has float64."""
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


def to_numpy(x: Tensor) -> Tensor:
    return np.array(x.astype(mx.float64, stream=mx.cpu))


def vjp(function: Function, primals: Tensors, cotangents: Tensors) -> Tensors:
    return list(mx.vjp(function, primals, cotangents)[1])


def jvp(function: Function, primals: Tensors, tangents: Tensors) -> Tensors:
    return list(mx.jvp(function, primals, tangents)[1])


def checkpoint(region: Function, *arguments: Tensor) -> Tensors:
    """mx.checkpoint differentiates in all that it is passed, so it gets only the reals."""
    is_real = [mx.issubdtype(x.dtype, mx.floating) for x in arguments]

    def of_reals(*reals: Tensor) -> Tensors:
        rest = iter(reals)
        return region(*[next(rest) if real else x for x, real in zip(arguments, is_real)])

    return list(mx.checkpoint(of_reals)(*[x for x, real in zip(arguments, is_real) if real]))
