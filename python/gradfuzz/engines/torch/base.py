"""What PyTorch's engines share: devices, tensors in and out, and its exceptions.

Elements pass through Python's buffer protocol, so it works where PyTorch cannot use NumPy.
Their types are converted on the CPU, as a device may have no float64.
"""

from __future__ import annotations

import importlib
import re
import shlex
import sys
from typing import Iterable, Sequence

import torch

from ...adapter import ALL_VIEWS, Adapter, Tensor, UnavailableError
from ...case import Array, Given
from ...reproducer.dialect import Dialect
from . import calls
from .device import dtypes_of, find_device, survives_fork
from .dialect import TorchDialect
from .ops import TYPES, table

_DTYPE_NAMES = {dtype: name for name, dtype in TYPES.items()}


class TorchAdapter(Adapter):
    framework = "PyTorch"
    label = "torch.__version__"
    table = table()
    views: Sequence[str] = ALL_VIEWS
    scalar_axes = True
    oldest = (1, 13)
    complete_from = (2, 4)
    refused = r"modified by an inplace operation|its base has been modified inplace"
    unsupported = (
        r"is not implemented|not implemented for|Trying to use forward AD with"
        r"|Nested forward mode AD|Low precision dtypes not supported"
        r"|Double backward is unsupported|must be either float or double"
        r"|does not support automatic differentiation for outputs with complex"
        r"|types other than float and double|cfloat or cdouble types|and integer tensors, but got"
        r"|floating-point or complex tensor, but got|does not support 3rd\+ order derivatives"
        r"|vmap: It looks like you|does not yet have a batching rule"
        r"|vmap over \S+ isn't supported yet"
        r"|has no implementation for the backend|DispatchStub: (unsupported device|missing kernel)"
    )

    def __init__(self, device: str) -> None:
        super().__init__()
        self.version = str(torch.__version__).partition("+")[0]
        if self.is_older_than(self.oldest):
            raise UnavailableError(
                f"PyTorch {self.version} is older than {self.oldest[0]}.{self.oldest[1]}. Run "
                f"`{shlex.quote(sys.executable)} -m pip install --upgrade torch`"
            )
        self.device = find_device(device)
        self._device = torch.device(self.device)
        self.is_lazy = self.device != "cpu"
        calls.configure(self.device)
        self.abilities = (
            *self.abilities,
            "large",
            "layouts",
            "promotion",
            *["autocast"]
            * (self._device.type in ("cpu", "cuda") and not self.is_older_than((2, 4))),
            *["vmap"] * (not self.is_older_than((2, 0))),
            *["threads"] * (self.device == "cpu"),
        )
        if self.is_older_than((2, 0)):
            self.styles = ()
        self.dtypes = dtypes_of(self.device)
        settings = {
            "threads": torch.get_num_threads(),
            "tf32": torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32,
            "cudnn_deterministic": torch.backends.cudnn.deterministic,
            # Left off: it would swap the kernels that users run for others.
            "deterministic_algorithms": torch.are_deterministic_algorithms_enabled(),
        }
        self.settings = {name: str(value).lower() for name, value in settings.items()}
        self.may_fork = survives_fork(self.device)

    def prepare_to_fork(self) -> None:
        if not self.is_older_than((2, 0)):
            importlib.import_module("torch._dynamo")
            importlib.import_module("torch._decomp.decompositions_for_jvp")

    def describe(self, error: Exception) -> str:
        # A device that runs TorchScript puts a traceback before the cause.
        text = super().describe(error)
        cause = re.search(
            r"failed in the TorchScript interpreter.*?^(\w+Error: .*)", text, re.M | re.S
        )
        return cause[1] if cause else text

    def dialect(self) -> Dialect:
        return TorchDialect(self)

    def make(self, given: Given) -> Tensor:
        dtype, shape, data = given.array
        if data:
            wide = torch.frombuffer(data, dtype=torch.float64)
            if TYPES[dtype].is_complex:
                # The kernels need a complex number aligned to its size, which the data is not.
                wide = wide.clone().view(torch.complex128)
            tensor = wide.view(shape).to(TYPES[dtype], copy=True)
        else:
            tensor = torch.zeros(shape, dtype=TYPES[dtype])
        tensor = tensor.to(self._device)
        if given.layout != "contiguous":
            tensor = getattr(calls, given.layout)(tensor, *given.layout_arguments)
        is_leaf = given.differentiated and not hasattr(self.calls, "vjp")
        return tensor.requires_grad_() if is_leaf else tensor

    def read(self, tensor: Tensor) -> Array:
        shape = list(tensor.shape)
        numbers = (tensor.detach().to_dense() if tensor.is_sparse else tensor.detach()).cpu()
        if numbers.is_complex():
            numbers = torch.view_as_real(numbers.clone())
        data = bytearray(8 * numbers.numel())
        if data:
            torch.frombuffer(data, dtype=torch.float64).view(numbers.shape).copy_(numbers)
        return Array(_DTYPE_NAMES[tensor.dtype], shape, memoryview(data))

    def counters(self, trips: int) -> Iterable[Tensor]:
        # One by one, so that a loop does not depend on the device's `unbind`.
        return [counter.to(self._device) for counter in torch.arange(trips)]
