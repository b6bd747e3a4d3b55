"""The engine `paddle`: the dynamic graph."""

from __future__ import annotations

from typing import Sequence

import paddle

from ...adapter import ALL_VIEWS
from ...case import TYPE_NAMES, Case
from ...eager import EagerAdapter
from ...reply import Reply
from . import calls
from .base import PaddleAdapter
from .idiom import PaddleIdiom
from .ops import op_table


class PaddleDynamic(PaddleAdapter, EagerAdapter):
    table = op_table(is_dynamic=True)
    calls = calls
    modes = (*PaddleAdapter.modes, "reverse-over-reverse-over-reverse")
    dtypes = tuple(TYPE_NAMES)
    idiom = PaddleIdiom
    abilities: Sequence[str] = (
        "backward",
        "update",
        "intermediates",
        "block-writes",
        "checkpoints",
        "large",
    )

    def __init__(self, device: str) -> None:
        super().__init__(device)
        # Paddle 2 has no strides, and in Paddle 3 `expand` still copies.
        if not self.version.startswith("2."):
            self.views = [view for view in ALL_VIEWS if view != "expand"]
            self.abilities = (*self.abilities, "layouts", *["threads"] * (self.device == "cpu"))

    def run(self, case: Case) -> Reply:
        # An exception inside a backward pass or a checkpoint leaves these switched.
        paddle.set_grad_enabled(True)
        paddle.framework.core.eager.reset_saved_tensors_hooks()
        return super().run(case)


start = PaddleDynamic
