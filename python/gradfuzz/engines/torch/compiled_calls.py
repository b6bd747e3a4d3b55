"""The calls of `torch-compile` and `torch-aot` that are not ops."""

from __future__ import annotations

from typing import Any, Callable

import torch

from ...adapter import Function, Tensor, Tensors
from .calls import autocast, backward, checkpoint, grad, seed, update, use_threads, vmap


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """The function as one graph. It raises rather than run eagerly."""

    def traced(*arguments: Tensor) -> tuple[Any, bool]:
        return function(*arguments), torch.compiler.is_compiling()

    # A full reset would also drop what shape inference has cached.
    torch._dynamo.reset_code_caches()
    optimized = torch.compile(traced, **{"fullgraph": True, "dynamic": False, **options})

    def call(*arguments: Tensor) -> Any:
        results, was_compiled = optimized(*arguments)
        if not was_compiled:
            raise NotImplementedError("torch.compile ran the program eagerly")
        return results

    return call


def owned(tensors: Tensors) -> tuple[Tensor, ...]:
    """torch.cond takes only results that alias nothing, with the same strides on both sides."""
    return tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors)


def branch(condition: Tensor, then: Function, otherwise: Function) -> Tensors:
    return list(torch.cond(condition, lambda: owned(then()), lambda: owned(otherwise()), ()))


def while_loop(limit: int, body: Function, go_on: Tensor, carried: Tensors) -> Tensors:
    """A torch.cond for each trip that the loop may make."""
    state = [go_on, *carried]
    for counter in torch.arange(limit, device=go_on.device):
        state = trip(body, counter.clone(), state)
    return state[1:]


def trip(body: Function, counter: Tensor, state: Tensors) -> Tensors:
    return branch(state[0], lambda: body(counter, *state[1:]), lambda: state)
