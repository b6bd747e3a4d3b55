"""The engines that this worker can be. A framework is imported only when it is asked for."""

from __future__ import annotations

import importlib
import os
import re
import shlex
import sys
import warnings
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
    "torch": Engine("torch.eager", "torch", "torch"),
    "torch-func": Engine("torch.func", "torch", "torch"),
    "torch-compile": Engine("torch.compiled", "torch", "torch"),
    "jax": Engine("jax.eager", "jax", "jax"),
    "jax-jit": Engine("jax.jit", "jax", "jax"),
    "paddle": Engine("paddle.dynamic", "paddle", "paddlepaddle"),
    "paddle-static": Engine("paddle.static", "paddle", "paddlepaddle"),
    "tensorflow": Engine("tensorflow.engine", "tensorflow", "tensorflow"),
    "tinygrad": Engine("tinygrad.engine", "tinygrad", "tinygrad numpy"),
    "mlx": Engine("mlx.engine", "mlx.core", "mlx[cpu] numpy"),
}


# Several workers share a GPU, which JAX and TensorFlow would each take whole.
_DEFAULTS = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    # tinygrad would compile in a pool of processes.
    "PARALLEL": "0",
}


def start(name: str, device: str) -> Adapter:
    if name not in ENGINES:
        raise UnavailableError(f"the Python worker has no {name!r}; it has {', '.join(ENGINES)}")
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise UnavailableError(f"{device!r} is not a device: use auto, cpu, cuda or cuda:N")
    # Thread pools read these as they load. Parallel work comes from several workers instead.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # The harness shows what a worker printed last as the cause of a crash; advice would bury it.
    warnings.simplefilter("ignore")
    for variable, value in _DEFAULTS.items():
        os.environ.setdefault(variable, value)
    _import_framework(name)
    module = importlib.import_module(f".{ENGINES[name].module}", __name__)
    adapter: Adapter = module.start(device)
    return adapter


def _import_framework(name: str) -> None:
    _, framework, package = ENGINES[name]
    try:
        importlib.import_module(framework)
    except Exception as error:
        missing = (
            isinstance(error, ModuleNotFoundError) and error.name == framework.partition(".")[0]
        )
        trouble = "is not installed" if missing else f"fails to import ({error})"
        install = "install" if missing else "install --force-reinstall"
        packages = " ".join(map(shlex.quote, package.split()))
        raise UnavailableError(
            f"{framework} {trouble} in {sys.executable}. Run "
            f"`{shlex.quote(sys.executable)} -m pip {install} {packages}`, or pass "
            f'`--python "$(./run python {name})"`'
        ) from error
