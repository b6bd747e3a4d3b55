"""The engine `jax-jit`: the program and all its queries in one XLA executable."""

from __future__ import annotations

from types import MappingProxyType

from ...staged import StagedAdapter
from . import jit_calls
from .base import JaxAdapter
from .idiom import JitIdiom
from .unoptimized import JaxUnoptimized


class JaxJit(JaxAdapter, StagedAdapter):
    calls = jit_calls
    idiom = JitIdiom
    stages = MappingProxyType({"unoptimized": JaxUnoptimized})


start = JaxJit
