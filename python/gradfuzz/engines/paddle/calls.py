"""Calls of Paddle's dynamic graph that are not ops. A reproducer copies those it needs."""

from __future__ import annotations

import numpy as np
import paddle

from ...adapter import Function, Tensor, Tensors


def configure(device: str) -> None:
    paddle.set_device(device.replace("cuda", "gpu"))
    # Paddle's own handler would turn a crash into a long report.
    paddle.disable_signal_handler()


def tensor(data: object, dtype: str = "float64") -> Tensor:
    if "complex" in dtype:
        return paddle.to_tensor(np.array(data, dtype))
    doubles = paddle.to_tensor(np.array(data, np.float64))
    return doubles if dtype == "float64" else doubles.astype(dtype)


def leaf(x: Tensor) -> Tensor:
    x.stop_gradient = False
    return x


def transposed(x: Tensor) -> Tensor:
    """The same values in column-major order."""
    axes = list(reversed(range(x.ndim)))
    return x.transpose(axes).contiguous().transpose(axes).detach() if x.size > 1 else x


def strided(x: Tensor) -> Tensor:
    """The same values in every second element of a buffer."""
    return paddle.stack([paddle.zeros_like(x), x], axis=-1)[..., 1].detach() if x.size > 1 else x


def permuted(x: Tensor, order: list[int]) -> Tensor:
    """The same values, with the axes in this order in memory, the outermost first."""
    back = [order.index(axis) for axis in range(len(order))]
    return x.transpose(order).contiguous().transpose(back).detach() if x.size > 1 else x


def channels_last(x: Tensor) -> Tensor:
    return permuted(x, [0, *range(2, x.ndim), 1])


def sliced(x: Tensor) -> Tensor:
    """The same values at the start of each row of a buffer whose rows are 3 elements longer."""
    gaps = paddle.zeros([*x.shape[:-1], 3], x.dtype)
    return paddle.concat([x, gaps], axis=-1)[..., :-3].detach() if x.size > 1 else x


def unaligned(x: Tensor) -> Tensor:
    """The same values, from the second element of a buffer on."""
    longer = paddle.concat([paddle.zeros([1], x.dtype), x.flatten()])
    return longer[1:].reshape(x.shape).detach() if x.size > 1 else x


def seed(number: int) -> None:
    paddle.seed(number)


def use_threads(count: int) -> None:
    paddle.base.core.set_num_threads(count)


def to_numpy(x: Tensor) -> Tensor:
    if x.is_selected_rows():
        # A sparse gradient lists some rows, and those that it repeats add up.
        rows = to_numpy(x._get_tensor_from_selected_rows())
        dense = np.zeros([x.get_selected_rows().height(), *rows.shape[1:]], rows.dtype)
        np.add.at(dense, x.rows(), rows)
        return dense
    x = x.detach()
    if x.is_complex():
        return x.numpy().astype(np.complex128)
    return (x if x.dtype == paddle.float64 else x.astype("float64")).numpy()


def grad(
    outputs: Tensors,
    inputs: Tensors,
    cotangents: Tensors,
    keep_graph: bool = False,
    create_graph: bool = False,
) -> Tensors:
    """paddle.grad, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and not y.stop_gradient]
    xs = [x for x in inputs if not x.stop_gradient]
    if not pairs or not xs:
        return [None] * len(inputs)
    ys, us = distinct(pairs)
    found = iter(paddle.grad(ys, xs, us, keep_graph, create_graph, allow_unused=True))
    return [None if x.stop_gradient else next(found) for x in inputs]


def backward(
    outputs: Tensors,
    inputs: Tensors,
    cotangents: Tensors,
    keep_graph: bool = False,
    create_graph: bool = False,
) -> Tensors:
    """paddle.autograd.backward, and then what the inputs have accumulated."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and not y.stop_gradient]
    if pairs:
        paddle.autograd.backward(*distinct(pairs), keep_graph)
    return [x.grad for x in inputs]


def distinct(pairs: list[tuple[Tensor, Tensor]]) -> tuple[Tensors, Tensors]:
    """Paddle takes an output only once, so its cotangents are summed."""
    outputs: Tensors = []
    cotangents: Tensors = []
    for y, u in pairs:
        same = [i for i, other in enumerate(outputs) if y is other]
        if same:
            cotangents[same[0]] = cotangents[same[0]] + u
        else:
            outputs.append(y)
            cotangents.append(u)
    return outputs, cotangents


def checkpoint(region: Function, *arguments: Tensor) -> Tensors:
    from paddle.distributed.fleet.utils import recompute

    results = recompute(lambda *xs: tuple(region(*xs)), *arguments, use_reentrant=False)
    return list(results) if isinstance(results, (tuple, list)) else [results]


def update(target: Tensor, delta: Tensor) -> None:
    """What an optimizer's step does."""
    with paddle.no_grad():
        target.add_(delta)
