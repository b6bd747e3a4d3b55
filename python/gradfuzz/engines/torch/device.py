"""Finds a device of PyTorch's, and the types that it has."""

from __future__ import annotations

import sys

import torch

from ...adapter import UnavailableError
from ..devices import choose_device
from .ops import TYPES

_FINE = 1 + 2.0**-40


def _count_gpus() -> int:
    # The count alone includes GPUs whose driver is too old for this build.
    return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0


def _not_there(device: str, cause: str) -> UnavailableError:
    remedy = (
        "Check `nvidia-smi`, name a build of PyTorch for this GPU with --python, or pass "
        "`--device cpu`"
        if device.startswith("cuda")
        else "Load its plug-in with --preload, or name a PyTorch that has it with --python"
    )
    return UnavailableError(
        f"there is no device {device} that the PyTorch in {sys.executable} can use ({cause}). "
        + remedy
    )


def _first_sentence(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__


def find_device(wanted: str) -> str:
    """As the tensors on it name it."""
    if wanted.partition(":")[0] in ("auto", "cuda"):
        wanted = choose_device(wanted, "PyTorch", _count_gpus)
    try:
        tensor = torch.ones(1, dtype=torch.float32).to(wanted)
        tensor.cpu()
    except Exception as error:
        raise _not_there(wanted, _first_sentence(error)) from error
    return str(tensor.device)


def survives_fork(device: str) -> bool:
    """`lazy` has no driver while it computes on the CPU. It crashes often, so forking pays."""
    return (
        device.startswith("lazy:")
        and torch._C._lazy._get_default_device_type() == "CPU"
        and not torch.cuda.is_available()
    )


def _try_type(device: str, dtype: torch.dtype) -> None:
    """Raises if the device lacks the type. A wrong sum is a finding, and is not looked for."""
    host = torch.tensor([_FINE], dtype=torch.float64).to(dtype)
    tensor = host.to(device)
    back = tensor.cpu()
    if tensor.dtype != dtype or (dtype == torch.float64 and back.item() != _FINE):
        raise TypeError(f"it keeps {dtype} in a narrower type")
    # Some devices can store a floating type, and have no kernel for it.
    if dtype.is_floating_point or dtype.is_complex:
        (tensor + tensor).cpu()


def dtypes_of(device: str) -> list[str]:
    causes = {}
    for name, dtype in TYPES.items():
        try:
            _try_type(device, dtype)
        except Exception as error:
            causes[name] = _first_sentence(error)
    # A complex type is of use only beside the type of its parts.
    parts = {"c128": "f64", "c64": "f32"}
    found = [name for name in TYPES if not causes.keys() & {name, parts.get(name)}]
    if not any(TYPES[name].is_floating_point for name in found):
        raise _not_there(device, f"it cannot add two tensors: {causes['f32']}")
    return found
