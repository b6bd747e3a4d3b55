"""Calls of Paddle's static graph that are not ops. Outside a program, tensors are NumPy's."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import paddle

from ...adapter import Function, Tensor, Tensors
from .calls import distinct


def configure(device: str) -> None:
    paddle.enable_static()
    paddle.set_device(device.replace("cuda", "gpu"))
    paddle.disable_signal_handler()


def tensor(data: object, dtype: str = "float64") -> Tensor:
    return np.array(data, np.float64).astype(dtype)


def to_numpy(x: Tensor) -> Tensor:
    return np.asarray(x, np.float64)


def compiled(function: Callable[..., Any], *examples: Tensor) -> Callable[..., Any]:
    """Builds a Program from the function. An Executor has no way to run it eagerly."""
    names = [f"feed_{number}" for number in range(len(examples))]
    graph = paddle.static.Program()
    with paddle.static.program_guard(graph, paddle.static.Program()):
        built = function(
            *[paddle.static.data(n, x.shape, x.dtype) for n, x in zip(names, examples)]
        )
    several = isinstance(built, (list, tuple))
    wanted = built if several else [built]
    executor = paddle.static.Executor()

    def call(*arguments: Tensor) -> Any:
        fetch = [value for value in wanted if value is not None]
        feed = dict(zip(names, arguments))
        found = iter(executor.run(graph, feed, fetch, scope=scope) if fetch else [])
        results = [None if value is None else next(found) for value in wanted]
        return results if several else results[0]

    scope = paddle.static.Scope()
    return call


def leaves(*values: Tensor) -> None:
    for value in values:
        value.stop_gradient = False


def grad(
    outputs: Tensors,
    inputs: Tensors,
    cotangents: Tensors,
    keep_graph: bool = False,
    create_graph: bool = False,
) -> Tensors:
    """paddle.static.gradients, with None where nothing is connected."""
    pairs = [(y, u) for y, u in zip(outputs, cotangents) if y is not None and not y.stop_gradient]
    if not pairs:
        return [None] * len(inputs)
    ys, us = distinct(pairs)
    return list(paddle.static.gradients(ys, inputs, us))


def as_list(values: Any) -> Tensors:
    return list(values) if isinstance(values, (list, tuple)) else [values]


def branch(condition: Tensor, then: Function, otherwise: Function) -> Tensors:
    return as_list(paddle.static.nn.cond(condition, then, otherwise))


def for_loop(trips: int, body: Function, carried: Tensors) -> Tensors:
    start = paddle.full([], 0, "int64")
    return as_list(
        paddle.static.nn.while_loop(
            lambda i, *state: i < trips,
            lambda i, *state: [i + 1, *body(i, *state)],
            [start, *carried],
        )
    )[1:]


def while_loop(limit: int, body: Function, go_on: Tensor, carried: Tensors) -> Tensors:
    start = paddle.full([], 0, "int64")
    return as_list(
        paddle.static.nn.while_loop(
            lambda i, going, *state: paddle.logical_and(i < limit, going),
            lambda i, going, *state: [i + 1, *body(i, *state)],
            [start, go_on, *carried],
        )
    )[2:]
