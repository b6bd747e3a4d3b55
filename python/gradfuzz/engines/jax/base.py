"""What JAX's engines share."""

from __future__ import annotations

import jax

from ...adapter import ALL_MODES, THIRD_ORDER_MODES, Function, Tensors
from ...arrays import NumpyAdapter
from ...case import TYPE_NAMES, Case
from ...reply import Reply
from ...staged import probe_by
from ..devices import choose_device
from . import calls
from .ops import IMPORTS, TABLE


def _count_gpus() -> int:
    try:
        return len(jax.devices("cuda"))
    except RuntimeError:
        return 0


class JaxAdapter(NumpyAdapter):
    framework = "JAX"
    label = "jax.__version__"
    imports = IMPORTS
    table = TABLE
    modes = (*ALL_MODES, *THIRD_ORDER_MODES)
    dtypes = tuple(TYPE_NAMES)
    abilities = ("checkpoints", "large", "promotion", "vmap")
    styles = ("batched-directions", "per-sample")
    compiles = True
    unsupported = (
        r"Linearization failed|not implemented|Unsupported dtype|not supported for input types"
        r"|dtype=\w+ is not supported|precision '\w+' is not supported"
    )
    complete_from = (0, 10, 2)

    def __init__(self, device: str) -> None:
        super().__init__()
        self.version = jax.__version__
        self.device = choose_device(device, self.framework, _count_gpus)
        self.settings = {"x64": "true", "matmul_precision": "highest", "tf32": "false"}
        self.is_lazy = self.device != "cpu"
        calls.configure(self.device)

    def probe(self, case: Case) -> Reply:
        return probe_by(self._trace, self, case)

    def _trace(self, function: Function, tensors: Tensors) -> None:
        traced = jax.jit(function).trace(*tensors)
        # Only lowering shows which types a library has.
        if any(self.dtype_name(tensor) in ("float16", "bfloat16") for tensor in tensors):
            traced.lower()
