"""What Paddle's engines share: devices, and its exceptions."""

from __future__ import annotations

import re
from typing import Sequence

import paddle

from ...adapter import REVERSE_MODES, Tensor
from ...arrays import NumpyAdapter
from ..devices import choose_device, tf32_by

_DTYPES = {"fp64": "float64", "fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


class PaddleAdapter(NumpyAdapter):
    framework = "Paddle"
    label = "paddle.__version__"
    # Its jvp is two backward passes, and no forward mode.
    modes: Sequence[str] = REVERSE_MODES
    scalar_axes = True
    refused = r"modified by an inplace operation"
    unsupported = (
        r"doesn't have any grad ?op|has no grad op|do not have grad|\(Unimplemented\)"
        r"|kernel .* is not registered|The data type of .* must be|No matching kernel"
        r"|only one pair of hooks|Not supported to retrieve"
        # Those words about a tensor's rank come from reading memory that holds no tensor.
        r"|only supports? (?!access to dimension)"
        r"|contain duplicate tensor|CANNOT be used in train|is not support current device"
        r"|dtype must be float32 or float64"
    )
    complete_from = (3, 3, 1)

    def __init__(self, device: str) -> None:
        super().__init__()
        self.imports = {
            "paddle": "import paddle",
            "F": "import paddle.nn.functional as F",
        }
        self.version = paddle.__version__
        self.device = choose_device(device, self.framework, paddle.device.cuda.device_count)
        self.settings = tf32_by("NVIDIA_TF32_OVERRIDE")
        self.is_lazy = self.device != "cpu"
        # A build that sees a GPU starts CUDA as it is imported, also to run on the CPU.
        self.may_fork = paddle.device.cuda.device_count() == 0
        self.calls.configure(self.device)

    def dtype_name(self, tensor: Tensor) -> str:
        name = super().dtype_name(tensor)
        return _DTYPES.get(name, name)

    def describe(self, error: Exception) -> str:
        # The static graph puts the Python stack of the op before the cause.
        cause = re.search(r"^\s*(\w+Error: .*)", str(error).rpartition('File "')[2], re.M | re.S)
        return cause[1] if cause else super().describe(error)
