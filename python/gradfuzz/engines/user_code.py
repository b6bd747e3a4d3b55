"""Runs the files and modules of `--preload`, and says where a user's code failed."""

from __future__ import annotations

import sys
import traceback
from typing import Sequence

from ..adapter import WrongOptionError
from ..reproducer import runtime


def described(error: BaseException, path: str) -> str:
    """With the last line of the file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{path}:{frame.lineno}: " for frame in frames if frame.filename == path]
    return f"{places[-1] if places else ''}{type(error).__name__}: {error}"


def _cause(error: BaseException, item: str) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    # A module's file is known only by its code having run.
    frames = traceback.extract_tb(error.__traceback__)
    files = [frame.filename for frame in frames if frame.name == "<module>"]
    if not files and isinstance(error, ModuleNotFoundError):
        return f"{error}. Install it in {sys.executable}, or put its folder on PYTHONPATH"
    return described(error, files[0] if files else item)


def run_preloads(items: Sequence[str]) -> None:
    for item in items:
        try:
            runtime.preload(item)
        except (Exception, SystemExit) as error:
            raise WrongOptionError(f"--preload {item}: {_cause(error, item)}") from error
