"""The engine `torch`: eager PyTorch."""

from __future__ import annotations

from typing import Sequence

from ...adapter import ALL_MODES, THIRD_ORDER_MODES, Tensor
from ...eager import EagerAdapter
from . import calls
from .base import TorchAdapter
from .idiom import TorchIdiom


class TorchEager(TorchAdapter, EagerAdapter):
    calls = calls
    idiom = TorchIdiom
    # Dual tensors have only one level.
    modes = tuple(mode for mode in (*ALL_MODES, *THIRD_ORDER_MODES) if mode.count("forward") < 2)
    styles = ("batched-directions", "per-sample")
    abilities = ("backward", "update", "intermediates", "block-writes", "checkpoints")

    def release(self, leaves: Sequence[Tensor]) -> None:
        # A gradient with a graph refers to its own leaf, in a cycle that no collector sees.
        for leaf in leaves:
            leaf.grad = None


start = TorchEager
