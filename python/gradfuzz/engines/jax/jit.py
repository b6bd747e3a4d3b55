"""The engine `jax-jit`: the program and all its queries in one XLA executable."""

from __future__ import annotations

from . import jit_calls
from .eager import Jax


class JaxJit(Jax):
    calls = jit_calls


start = JaxJit
