"""The calls of JAX's stage `unoptimized`: those of `jax`, and the cheapest way to compile."""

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
    """Without LLVM's optimizer and XLA's fusion emitters, which take most of a compilation."""
    options = {
        "xla_backend_optimization_level": 0,
        "xla_llvm_disable_expensive_passes": True,
        "xla_cpu_use_fusion_emitters": False,
        "xla_cpu_parallel_codegen_split_count": 1,
        "xla_disable_hlo_passes": "constant_folding",
    }
    executable: Function = jax.jit(function).lower(*examples).compile(options)
    return executable
