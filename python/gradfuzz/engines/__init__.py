"""The engines that this worker can be. A framework is imported only when it is asked for."""

from __future__ import annotations

import importlib
import os
import re
import shlex
import sys
from typing import NamedTuple

from ..adapter import Adapter, UnavailableError


class Engine(NamedTuple):
    module: str
    """In this package. Its `start(device)` returns the adapter."""
    framework: str
    """What `import` calls it."""
    package: str
    """What pip calls it."""


ENGINES = {
    "torch": Engine("torch_eager", "torch", "torch"),
}


def start(name: str, device: str) -> Adapter:
    if name not in ENGINES:
        raise UnavailableError(f"the Python worker has no {name!r}; it has {', '.join(ENGINES)}")
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise UnavailableError(f"{device!r} is not a device: use auto, cpu, cuda or cuda:N")
    # Thread pools read these as they load. Parallel work comes from several workers instead.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    _import_framework(name)
    module = importlib.import_module(f".{ENGINES[name].module}", __name__)
    adapter: Adapter = module.start(device)
    return adapter


def _import_framework(name: str) -> None:
    _, framework, package = ENGINES[name]
    try:
        importlib.import_module(framework)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name == framework
        trouble = "is not installed" if missing else f"fails to import ({error})"
        install = "install" if missing else "install --force-reinstall"
        raise UnavailableError(
            f"{framework} {trouble} in {sys.executable}. Run "
            f"`{shlex.quote(sys.executable)} -m pip {install} {package}`, or pass "
            f'`--python "$(./run python {name})"`'
        ) from error
