"""The engine `jax`: transforms without `jit`, where each primitive is compiled by itself."""

from __future__ import annotations

from ...eager import EagerAdapter
from . import calls
from .base import JaxAdapter


class JaxEager(JaxAdapter, EagerAdapter):
    calls = calls


start = JaxEager
