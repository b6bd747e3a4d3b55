"""The engine `mlx`."""

from __future__ import annotations

import mlx.core as mx

from ...adapter import ALL_MODES, THIRD_ORDER_MODES
from ...arrays import NumpyAdapter
from ...eager import EagerAdapter
from ..devices import choose_device, tf32_by
from . import calls
from .idiom import MlxIdiom
from .ops import TABLE


class Mlx(NumpyAdapter, EagerAdapter):
    framework = "MLX"
    label = "mx.__version__"
    table = TABLE
    calls = calls
    idiom = MlxIdiom
    modes = (*ALL_MODES, *THIRD_ORDER_MODES)
    dtypes = (*NumpyAdapter.dtypes, "c64")
    is_lazy = True
    complete_from = (0, 32, 5)
    abilities = ("block-writes", "checkpoints", "large", "layouts", "promotion", "vmap")
    styles = ("batched-directions", "per-sample")
    unsupported = (
        r"(?i)not (yet )?(implemented|supported)|NYI|only supports?|unsupported"
        r"|does not (yet )?support|Arrays must have type float32|must promote to float32"
        # A Python branch cannot read a condition that a vmap has traced.
        r"|Attempting to eval an array during function transformations"
    )

    def __init__(self, device: str) -> None:
        super().__init__()
        self.imports = {"mx": "import mlx.core as mx", "nn": "from mlx import nn"}
        self.version = mx.__version__
        self.device = choose_device(device, self.framework, lambda: mx.device_count(mx.gpu))
        if self.device != "cpu":
            self.dtypes = tuple(dtype for dtype in self.dtypes if dtype != "f64")
        self.settings = {"compile": "false", **tf32_by("MLX_ENABLE_TF32")}
        calls.configure(self.device)


start = Mlx
