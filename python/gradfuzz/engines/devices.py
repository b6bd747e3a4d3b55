"""Turns the device of a hello into one that is there."""

from __future__ import annotations

import os
import sys
from typing import Callable

from ..adapter import UnavailableError


def tf32_by(variable: str) -> dict[str, str]:
    """The setting, for a framework that uses TF32 unless this variable is 0."""
    return {"tf32": "false" if os.environ.get(variable) == "0" else "true"}


def choose_device(wanted: str, framework: str, count_gpus: Callable[[], int]) -> str:
    """`cpu` or `cuda:N`."""
    if wanted == "cpu":
        return wanted
    count = count_gpus()
    if wanted == "auto":
        return "cuda:0" if count > 0 else "cpu"
    index = int(wanted.partition(":")[2] or 0)
    if index < count:
        return f"cuda:{index}"
    raise UnavailableError(
        f"there is no device {wanted}: the {framework} in {sys.executable} sees {count} GPUs. "
        "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, name a build with CUDA with --python, or "
        "pass `--device cpu`"
    )
