"""tinygrad calls that are not ops. The worker runs them, and a reproducer copies those it needs."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import tinygrad

from ...adapter import Function, Tensor, Tensors


def configure(device: str) -> None:
    name = device.upper()
    # In a string, what follows the colon would name a renderer.
    target = tinygrad.helpers.Target(device=name) if ":" in name else name
    tinygrad.Context(DEV=target, ALLOW_TF32=0).__enter__()


def tensor(data: object, dtype: str = "float64") -> Tensor:
    if dtype == "bfloat16":
        return tensor(data, "float32").cast(dtype).realize()
    return tinygrad.Tensor(np.array(data, np.float64).astype(dtype)).realize()


def to_numpy(x: Tensor) -> Tensor:
    return np.asarray(x.numpy(), np.float64)


def seed(number: int) -> None:
    tinygrad.Tensor.manual_seed(number)


def compiled(function: Callable[..., Any], *examples: Tensor) -> Callable[..., Any]:
    """Realizes all results in one schedule. One that was realized early would have no gradient."""

    def call(*arguments: Tensor) -> Any:
        results = function(*arguments)
        if results is not None:
            tinygrad.Tensor.realize(*(results if isinstance(results, (list, tuple)) else [results]))
        return results

    return call


def grad(
    outputs: Tensors,
    inputs: Tensors,
    cotangents: Tensors,
    keep_graph: bool = False,
    create_graph: bool = False,
) -> Tensors:
    """Tensor.gradient, summed over the outputs."""
    each = [y.gradient(*inputs, gradient=u) for y, u in zip(outputs, cotangents)]
    return [sum(terms[1:], terms[0]) for terms in zip(*each)]


def holds(condition: Tensor) -> bool:
    """A tensor has no truth value of its own."""
    return bool(condition.item())


def branch(condition: Tensor, then: Function, otherwise: Function) -> Tensors:
    return then() if holds(condition) else otherwise()


def while_loop(limit: int, body: Function, go_on: Tensor, carried: Tensors) -> Tensors:
    for trip in range(limit):
        if not holds(go_on):
            break
        go_on, *carried = body(tensor(trip, "int64"), *carried)
    return carried
