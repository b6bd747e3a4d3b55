"""The calls of `jax-jit`: those of `jax`, and compiling."""

from __future__ import annotations

import jax

from ...adapter import Function, Tensor
from .calls import (
    batched,
    branch,
    checkpoint,
    configure,
    for_loop,
    jvp,
    per_sample,
    tensor,
    to_numpy,
    vjp,
    vmap,
    while_loop,
)


def compiled(function: Function, *examples: Tensor) -> Function:
    """An XLA executable, which has no way to fall back."""
    executable: Function = jax.jit(function).lower(*examples).compile()
    return executable
