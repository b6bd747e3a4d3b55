"""The engine `torch-func`: PyTorch's function transforms."""

from __future__ import annotations

from ...adapter import ALL_MODES
from ...eager import EagerAdapter
from . import func_calls
from .base import TorchAdapter
from .idiom import FuncIdiom


class TorchFunc(TorchAdapter, EagerAdapter):
    calls = func_calls
    idiom = FuncIdiom
    oldest = (2, 0)
    modes = ALL_MODES
    abilities = ("block-writes",)


start = TorchFunc
