"""The engine `jax`: transforms without `jit`, where each primitive is compiled by itself."""

from __future__ import annotations

from types import MappingProxyType

from ...eager import EagerAdapter
from . import calls
from .base import JaxAdapter
from .idiom import JaxIdiom
from .unoptimized import JaxUnoptimized


class JaxEager(JaxAdapter, EagerAdapter):
    calls = calls
    idiom = JaxIdiom
    stages = MappingProxyType({"unoptimized": JaxUnoptimized})
    screens = True


start = JaxEager
