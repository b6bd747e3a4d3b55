"""Checks the derivatives of your own functions, and serves the command as its worker.

Every worker imports this package, so it brings in no framework and not NumPy.
"""

from typing import TYPE_CHECKING

from .checking import GradientError, InconclusiveWarning, Result, check
from .plugin import op

if TYPE_CHECKING:
    from .builder import CaseBuilder, CaseError
else:

    def __getattr__(name):
        if name not in ("CaseBuilder", "CaseError"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import builder

        return getattr(builder, name)


__all__ = [
    "CaseBuilder",
    "CaseError",
    "GradientError",
    "InconclusiveWarning",
    "Result",
    "check",
    "op",
]
