"""The engines that this worker can be. A framework is imported only when it is asked for."""

from __future__ import annotations

import importlib
import os
import re
import shlex
import sys
import warnings
from pathlib import Path
from typing import NamedTuple, Sequence

from ..adapter import Adapter, UnavailableError
from .user_code import run_preloads
from .warm_up import warm_up


class Engine(NamedTuple):
    module: str
    """In this package. Its `start(device)` returns the adapter."""
    framework: str
    """What `import` calls it."""
    package: str
    """What pip calls it."""


def _read_catalog() -> dict[str, Engine]:
    lines = Path(__file__).with_name("catalog.txt").read_text(encoding="utf-8").splitlines()
    rows = [re.split(r" *\| *", line) for line in lines if line and not line.startswith("#")]
    return {name: Engine(*cells[:3]) for name, framework, *cells in rows if framework != "-"}


ENGINES = _read_catalog()


# Several workers share a GPU, which JAX and TensorFlow would each take whole.
_DEFAULTS = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    # Other workers need the cores that idle threads would spin on.
    "OMP_WAIT_POLICY": "PASSIVE",
    # tinygrad would compile in a pool of processes.
    "PARALLEL": "0",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}

# These turn TF32 off where no call of the framework's does. Libraries read them only once.
_GPU_ENVIRONMENTS = {
    "torch": {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "0"},
    "paddle": {"NVIDIA_TF32_OVERRIDE": "0"},
    "mlx.core": {"MLX_ENABLE_TF32": "0"},
}


def _check_device_name(engine: str, device: str) -> None:
    if not re.fullmatch(r"auto|(?!auto:)[A-Za-z_]\w*(:[0-9]+)?", device, re.ASCII):
        raise UnavailableError(f"{device!r} is not a device: use auto, NAME or NAME:N, as cuda:0")
    if ENGINES[engine].framework != "torch" and not re.fullmatch(r"auto|cpu|cuda(:.*)?", device):
        raise UnavailableError(
            f"{device!r} is not a device of {engine}: use auto, cpu, cuda or cuda:N. Only the "
            "engines of PyTorch take other devices"
        )


def start(name: str, device: str, preloads: Sequence[str] = ()) -> Adapter:
    if name not in ENGINES:
        raise UnavailableError(f"the Python worker has no {name!r}; it has {', '.join(ENGINES)}")
    _check_device_name(name, device)
    # Thread pools read these as they load. Parallel work comes from several workers instead.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # The harness shows what a worker printed last as the cause of a crash; advice would bury it.
    warnings.simplefilter("ignore")
    for variable, value in _DEFAULTS.items():
        os.environ.setdefault(variable, value)
    gpu_environment = _GPU_ENVIRONMENTS.get(ENGINES[name].framework, {})
    os.environ.update(gpu_environment)
    # They may import the framework, or set what it reads as it is imported.
    run_preloads(preloads)
    _import_framework(name)
    module = importlib.import_module(f".{ENGINES[name].module}", __name__)
    adapter: Adapter = module.start(device)
    adapter.gpu_environment, adapter.preloads = gpu_environment, preloads
    # An engine that compiles has a long time limit for each case.
    if adapter.device.startswith("cuda") and not adapter.compiles:
        warm_up(adapter)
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
