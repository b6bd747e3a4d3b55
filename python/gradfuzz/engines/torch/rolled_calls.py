"""The calls of a compiled program whose loops are not unrolled."""

from __future__ import annotations

import torch

from ...adapter import Function, Tensor, Tensors
from .calls import autocast, backward, checkpoint, grad, seed, update, use_threads, vmap
from .compiled_calls import branch, compiled, owned


def for_loop(trips: int, body: Function, carried: Tensors) -> Tensors:
    def step(state: Tensors, counter: Tensor) -> tuple[Tensors, Tensors]:
        return list(owned(body(counter, *state))), []

    # A scan needs a step and a state.
    if trips == 0 or not carried:
        return carried
    counters = torch.arange(trips, device=carried[0].device)
    return list(torch._higher_order_ops.scan(step, list(owned(carried)), counters)[0])


def while_loop(limit: int, body: Function, go_on: Tensor, carried: Tensors) -> Tensors:
    state = torch.while_loop(
        lambda counter, going, *state: (counter < limit) & going,
        lambda counter, going, *state: (counter + 1, *owned(body(counter, *state))),
        (go_on.new_zeros([], dtype=torch.int64), *owned([go_on, *carried])),
    )
    return list(state[2:])
