"""The stage of JAX's engines that compiles a whole case at once, and as little as it can."""

from __future__ import annotations

from ...staged import StagedAdapter
from . import unoptimized_calls
from .base import JaxAdapter
from .idiom import JitIdiom


class JaxUnoptimized(JaxAdapter, StagedAdapter):
    calls = unoptimized_calls
    idiom = JitIdiom
