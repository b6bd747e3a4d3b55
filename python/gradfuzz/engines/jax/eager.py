"""The engine `jax`: transforms without `jit`, where each primitive is compiled by itself."""

from __future__ import annotations

from ...eager import EagerAdapter
from . import calls
from .base import JaxAdapter
from .idiom import JaxIdiom


class JaxEager(JaxAdapter, EagerAdapter):
    calls = calls
    idiom = JaxIdiom


start = JaxEager
