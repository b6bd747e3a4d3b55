"""The engine `tinygrad`."""

from __future__ import annotations

import ctypes
import importlib.metadata
import math
import os
import sys

import tinygrad

from ...adapter import REVERSE_MODES, Tensor, UnavailableError
from ...arrays import NumpyAdapter
from ...case import Case
from ...interpreter import seed_for
from ...reply import Reply
from ...staged import StagedAdapter, probe_by
from ..devices import choose_device
from . import calls
from .idiom import TinygradIdiom
from .ops import TABLE

_DTYPES = {
    tinygrad.dtypes.float64: "float64",
    tinygrad.dtypes.float32: "float32",
    tinygrad.dtypes.float16: "float16",
    tinygrad.dtypes.bfloat16: "bfloat16",
    tinygrad.dtypes.int64: "int64",
}
_MOST_EMULATED_ELEMENTS = 512


def _count_gpus() -> int:
    """By the driver, since tinygrad keeps a context on each device that it has opened."""
    from tinygrad.runtime.autogen import cuda

    count = ctypes.c_int()
    try:
        failed = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    except AttributeError:
        # Its bindings raise this where there is no driver.
        return 0
    return 0 if failed else count.value


class _TinygradAdapter(NumpyAdapter, StagedAdapter):
    framework = "tinygrad"
    label = "importlib.metadata.version('tinygrad')"
    table = TABLE
    calls = calls
    idiom = TinygradIdiom
    modes = (*REVERSE_MODES, "reverse-over-reverse-over-reverse")
    abilities = ("large", "promotion")
    # It schedules the program anew for each, which takes a tenth as long as compiling it.
    value_sets = 4
    # Not `intermediates`: two statements that are alike give one and the same node.
    scalar_axes = True
    unsupported = r"failed to compute gradient for"
    complete_from = (0, 14)

    def __init__(self, device: str) -> None:
        super().__init__()
        self.imports = {
            "importlib": "import importlib.metadata",
            "tinygrad": "import tinygrad",
            "nn": "from tinygrad import nn",
        }
        self.version = importlib.metadata.version("tinygrad")
        self.device = choose_device(device, self.framework, _count_gpus)
        self.settings = {"tf32": "false"}
        # ./run puts clang beside the interpreter on a machine that has none.
        os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
        calls.configure(self.device)
        try:
            (calls.tensor([1.0, 2.0]) * 2).realize()
        except Exception as error:
            remedy = (
                "It needs clang, which `apt-get install clang` gives"
                if self.device == "cpu"
                else "It needs the CUDA toolkit's libnvrtc; install that, or pass `--device cpu`"
            )
            raise UnavailableError(
                f"tinygrad cannot compile a kernel for {self.device} ({error}). {remedy}"
            ) from error

    def run(self, case: Case) -> Reply:
        # `calls.compiled` runs the program anew each time, and so draws anew.
        seed_for(self, case)
        return super().run(case)

    def probe(self, case: Case) -> Reply:
        return probe_by(lambda function, tensors: function(*tensors), self, case)

    def dtype_name(self, tensor: Tensor) -> str:
        return _DTYPES.get(tensor.dtype) or super().dtype_name(tensor)


class _Emulated(_TinygradAdapter):
    """tinygrad's own emulator runs the kernels, so clang need not compile them. That would be too
    slow for a large case, which runs as usual."""

    def run(self, case: Case) -> Reply:
        if sum(math.prod(given.array.shape) for given in case.givens) > _MOST_EMULATED_ELEMENTS:
            return super().run(case)
        with tinygrad.Context(DEV="PYTHON", NOOPT=1):
            return super().run(case)


class Tinygrad(_TinygradAdapter):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        if self.device == "cpu":
            self.stages, self.screens = {"emulated": _Emulated}, True


start = Tinygrad
