"""What PyTorch's engines share: devices, tensors in and out, and its exceptions.

Elements pass through Python's buffer protocol, so it works where PyTorch cannot use NumPy.
"""

from __future__ import annotations

import re
import shlex
import sys
from typing import Iterable

import torch

from ...adapter import ALL_VIEWS, Adapter, Tensor, UnavailableError
from ...case import Array, Given
from ...reproducer.dialect import Dialect
from ..devices import choose_device
from . import calls
from .dialect import TorchDialect
from .ops import DTYPES, table

VIEWS = (*ALL_VIEWS, "narrow", "movedim")
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


class TorchAdapter(Adapter):
    table = table()
    dtypes = tuple(DTYPES)
    scalar_axes = True
    oldest = (1, 13)
    refused = r"modified by an inplace operation|its base has been modified inplace"
    unsupported = (
        r"is not implemented|not implemented for|Trying to use forward AD with"
        r"|Nested forward mode AD|Low precision dtypes not supported"
        r"|Double backward is unsupported|must be either float or double"
    )
    spoiled = r"CUDA (driver )?error|cuDNN error|CUBLAS_STATUS_|cusolver error"

    def __init__(self, device: str) -> None:
        super().__init__()
        self.version = str(torch.__version__).partition("+")[0]
        if tuple(map(int, re.findall(r"\d+", self.version)[:2])) < self.oldest:
            raise UnavailableError(
                f"PyTorch {self.version} is older than {self.oldest[0]}.{self.oldest[1]}. Run "
                f"`{shlex.quote(sys.executable)} -m pip install --upgrade torch`"
            )
        self.device = choose_device(device, "PyTorch", torch.cuda.device_count)
        self._device = torch.device(self.device)
        calls.configure()
        settings = {
            "threads": torch.get_num_threads(),
            "tf32": torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32,
            "cudnn_deterministic": torch.backends.cudnn.deterministic,
            # Left off: it would swap the kernels that users run for others.
            "deterministic_algorithms": torch.are_deterministic_algorithms_enabled(),
        }
        self.settings = {name: str(value).lower() for name, value in settings.items()}
        # Making a CUDA context takes seconds, which must not count against the first case.
        torch.zeros(1, device=self._device)

    def dialect(self) -> Dialect:
        return TorchDialect(self)

    def make(self, given: Given) -> Tensor:
        dtype, shape, data = given.array
        if data:
            doubles = torch.frombuffer(data, dtype=torch.float64).view(shape)
            tensor = doubles.to(self._device, DTYPES[dtype], copy=True)
        else:
            tensor = torch.zeros(shape, dtype=DTYPES[dtype], device=self._device)
        if given.layout != "contiguous":
            tensor = getattr(calls, given.layout)(tensor)
        is_leaf = given.differentiated and not hasattr(self.calls, "vjp")
        return tensor.requires_grad_() if is_leaf else tensor

    def read(self, tensor: Tensor) -> Array:
        shape = list(tensor.shape)
        data = bytearray(8 * tensor.numel())
        if data:
            torch.frombuffer(data, dtype=torch.float64).view(shape).copy_(tensor.detach())
        return Array(_DTYPE_NAMES[tensor.dtype], shape, memoryview(data))

    def counters(self, trips: int) -> Iterable[Tensor]:
        counters: Iterable[Tensor] = torch.arange(trips, device=self._device).unbind()
        return counters
