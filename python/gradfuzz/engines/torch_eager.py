"""The engine `torch`: eager PyTorch.

Elements pass through Python's buffer protocol, so it works where PyTorch cannot use NumPy.
"""

from __future__ import annotations

import re
import shlex
import sys
import warnings
from typing import TYPE_CHECKING, Iterable, Sequence

import torch

from ..adapter import Tensor, UnavailableError
from ..case import Array, Given
from ..eager import EagerAdapter
from ..reply import Failure
from . import torch_calls
from .torch_ops import DTYPES, TABLE

if TYPE_CHECKING:
    from ..reproducer.dialect import Dialect

_OLDEST = (1, 13)
_LONGEST_MESSAGE = 2000
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_LAYOUTS = {
    "transposed": torch_calls.transposed,
    "strided": torch_calls.strided,
    "broadcast": torch_calls.broadcast,
}

# PyTorch raises a plain RuntimeError for nearly all of these, so only the text tells them apart.
_REFUSED = re.compile(r"modified by an inplace operation|its base has been modified inplace")
_UNSUPPORTED = re.compile(
    r"is not implemented|not implemented for|Trying to use forward AD with|Nested forward mode AD"
    r"|Low precision dtypes not supported"
)
_SPOILED = re.compile(r"CUDA (driver )?error|cuDNN error|CUBLAS_STATUS_|cusolver error")


class TorchEager(EagerAdapter):
    table = TABLE
    dtypes = tuple(DTYPES)
    modes = (
        "reverse",
        "forward",
        "reverse-over-reverse",
        "forward-over-reverse",
        "reverse-over-forward",
    )

    def __init__(self, version: str, device: str) -> None:
        self.autodiff = torch_calls
        self.version = version
        self.device = device
        self._device = torch.device(device)
        torch_calls.configure()
        settings = {
            "threads": torch.get_num_threads(),
            "tf32": torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32,
            "cudnn_deterministic": torch.backends.cudnn.deterministic,
            # Left off: it would swap the kernels that users run for others.
            "deterministic_algorithms": torch.are_deterministic_algorithms_enabled(),
        }
        self.settings = {name: str(value).lower() for name, value in settings.items()}

    def dialect(self) -> Dialect:
        from .torch_dialect import TorchDialect

        return TorchDialect(self.version, self.device)

    def make(self, given: Given) -> Tensor:
        dtype, shape, data = given.array
        if data:
            doubles = torch.frombuffer(data, dtype=torch.float64).view(shape)
            tensor = doubles.to(self._device, DTYPES[dtype], copy=True)
        else:
            tensor = torch.zeros(shape, dtype=DTYPES[dtype], device=self._device)
        if given.layout != "contiguous":
            tensor = _LAYOUTS[given.layout](tensor)
        return tensor.requires_grad_() if given.differentiated else tensor

    def read(self, tensor: Tensor) -> Array:
        shape = list(tensor.shape)
        data = bytearray(8 * tensor.numel())
        if data:
            torch.frombuffer(data, dtype=torch.float64).view(shape).copy_(tensor.detach())
        return Array(_DTYPE_NAMES[tensor.dtype], shape, memoryview(data))

    def counters(self, trips: int) -> Iterable[Tensor]:
        counters: Iterable[Tensor] = torch.arange(trips, device=self._device).unbind()
        return counters

    def release(self, leaves: Sequence[Tensor]) -> None:
        # A gradient with a graph refers to its own leaf, in a cycle that no collector sees.
        for leaf in leaves:
            leaf.grad = None

    def classify(self, error: Exception) -> Failure:
        text = str(error)
        message = f"{type(error).__name__}: {text}"[:_LONGEST_MESSAGE]
        if _SPOILED.search(text):
            return Failure("error", message, spoiled=True)
        if _REFUSED.search(text):
            return Failure("refused", message)
        if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(text):
            return Failure("unsupported", message)
        return Failure("error", message)


def _choose_device(wanted: str) -> str:
    if wanted == "cpu":
        return wanted
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if wanted == "auto":
        return "cuda:0" if count > 0 else "cpu"
    index = int(wanted.partition(":")[2] or 0)
    if index < count:
        return f"cuda:{index}"
    if torch.backends.cuda.is_built():
        cause = f"PyTorch sees {count} GPUs; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
    else:
        cause = f"the PyTorch in {sys.executable} has no CUDA; name one that has with --python"
    raise UnavailableError(f"there is no device {wanted}: {cause}, or pass `--device cpu`")


def start(device: str) -> TorchEager:
    version = str(torch.__version__).partition("+")[0]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
        raise UnavailableError(
            f"PyTorch {version} is older than 1.13. Run "
            f"`{shlex.quote(sys.executable)} -m pip install --upgrade torch`"
        )
    # The harness shows what a worker printed last as the cause of a crash; advice would bury it.
    warnings.simplefilter("ignore")
    adapter = TorchEager(version, _choose_device(device))
    if adapter.device != "cpu":
        # Making the context takes seconds, which must not count against the first case.
        torch.zeros(1, device=adapter.device)
    return adapter
