"""The engine `torch-func`: PyTorch's function transforms."""

from __future__ import annotations

from ...adapter import ALL_MODES, THIRD_ORDER_MODES
from ...eager import EagerAdapter
from . import func_calls
from .base import TorchAdapter
from .idiom import FuncIdiom
from .ops import table


class TorchFunc(TorchAdapter, EagerAdapter):
    calls = func_calls
    idiom = FuncIdiom
    # Inside a transform a mask is drawn row by row, and outside in the order of memory.
    table = table(
        **{
            op: f"F.{op}({{0}}.contiguous(), {{p}}, training=True)"
            for op in ("dropout", "alpha_dropout")
        }
    )
    oldest = (2, 0)
    modes = (*ALL_MODES, *THIRD_ORDER_MODES)
    styles = ("batched-directions", "per-sample")
    abilities = ("block-writes",)


start = TorchFunc
