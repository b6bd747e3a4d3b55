"""The engine `paddle-static`: a Program with its gradients, run by an Executor."""

from __future__ import annotations

from ...staged import StagedAdapter
from . import static_calls
from .base import PaddleAdapter
from .idiom import StaticIdiom
from .ops import op_table


class PaddleStatic(PaddleAdapter, StagedAdapter):
    table = op_table(is_dynamic=False)
    calls = static_calls
    idiom = StaticIdiom
    dtypes = ("f64", "f32", "f16", "i64", "bool")
    abilities = ("intermediates", "large")
    unsupported = rf"{PaddleAdapter.unsupported}|in dynamic graph mode|expected_dtype:  "
    # narrow asks for them.
    unsupported += "|has no attribute 'strides'"


start = PaddleStatic
