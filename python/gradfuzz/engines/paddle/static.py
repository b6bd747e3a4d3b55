"""The engine `paddle-static`: a Program with its gradients, run by an Executor."""

from __future__ import annotations

from ...case import Case
from ...reply import Reply
from ...staged import StagedAdapter
from . import static_calls
from .base import PaddleAdapter
from .ops import table


class PaddleStatic(PaddleAdapter, StagedAdapter):
    table = table(in_place=False)
    calls = static_calls
    dtypes = ("f64", "f32", "f16", "i64", "bool")
    abilities = ("intermediates",)
    compiles = True
    unsupported = rf"{PaddleAdapter.unsupported}|in dynamic graph mode|'begin_norm_axis' in Op"

    def probe(self, case: Case) -> Reply:
        return self.run(case)


start = PaddleStatic
