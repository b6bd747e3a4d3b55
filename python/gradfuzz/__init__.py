"""Checks the derivatives of your own functions, and serves the command as its worker.

Every worker imports this package, so it brings in no framework and not NumPy.
"""

import importlib
from typing import TYPE_CHECKING

from .checking import GradientError, InconclusiveWarning, Result, check
from .plugin import op

if TYPE_CHECKING:
    from .builder import CaseBuilder, CaseError
    from .dumping import dump
    from .fuzzing import fuzz
    from .torch_gradcheck import gradcheck, gradgradcheck
else:
    _MODULES = {
        "CaseBuilder": "builder",
        "CaseError": "builder",
        "dump": "dumping",
        "fuzz": "fuzzing",
        "gradcheck": "torch_gradcheck",
        "gradgradcheck": "torch_gradcheck",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


__all__ = [
    "CaseBuilder",
    "CaseError",
    "GradientError",
    "InconclusiveWarning",
    "Result",
    "check",
    "dump",
    "fuzz",
    "gradcheck",
    "gradgradcheck",
    "op",
]
