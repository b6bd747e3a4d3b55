"""The engine `jax-jit`: the program and all its queries in one XLA executable."""

from __future__ import annotations

from ...staged import StagedAdapter
from . import jit_calls
from .base import JaxAdapter


class JaxJit(JaxAdapter, StagedAdapter):
    calls = jit_calls


start = JaxJit
