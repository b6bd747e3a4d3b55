"""The engine `tinygrad`."""

from __future__ import annotations

import importlib.metadata
import os
import sys

import tinygrad

from ...adapter import REVERSE_MODES, Tensor, UnavailableError
from ...arrays import NumpyAdapter
from ...case import Case
from ...reply import Reply
from ...staged import StagedAdapter, probe_by
from ..devices import choose_device
from . import calls
from .ops import TABLE

_DTYPES = {
    tinygrad.dtypes.float64: "float64",
    tinygrad.dtypes.float32: "float32",
    tinygrad.dtypes.float16: "float16",
    tinygrad.dtypes.bfloat16: "bfloat16",
    tinygrad.dtypes.int64: "int64",
}


def _count_gpus() -> int:
    count = 0
    while True:
        try:
            tinygrad.Device[f"CUDA:{count}"]
        except Exception:
            return count
        count += 1


class Tinygrad(NumpyAdapter, StagedAdapter):
    framework = "tinygrad"
    label = "importlib.metadata.version('tinygrad')"
    table = TABLE
    calls = calls
    modes = REVERSE_MODES
    # Not `intermediates`: two statements that are alike give one and the same node.
    scalar_axes = True
    unsupported = r"failed to compute gradient for"

    def __init__(self, device: str) -> None:
        super().__init__()
        self.imports = {
            "importlib": "import importlib.metadata",
            "tinygrad": "import tinygrad",
            "nn": "from tinygrad import nn",
        }
        self.version = importlib.metadata.version("tinygrad")
        self.device = choose_device(device, self.framework, _count_gpus)
        self.settings = {}
        # ./run puts clang beside the interpreter on a machine that has none.
        os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
        calls.configure(self.device)
        try:
            (calls.tensor([1.0, 2.0]) * 2).realize()
        except Exception as error:
            raise UnavailableError(
                f"tinygrad cannot compile a kernel ({error}). On the CPU it needs clang, which "
                "`apt-get install clang` gives"
            ) from error

    def probe(self, case: Case) -> Reply:
        return probe_by(lambda function, tensors: function(*tensors), self, case)

    def dtype_name(self, tensor: Tensor) -> str:
        return _DTYPES.get(tensor.dtype) or super().dtype_name(tensor)


start = Tinygrad
