"""The latest failure of each function, in a file that the next run tries first."""

from __future__ import annotations

import functools
import hashlib
import json
import re
import warnings
from pathlib import Path
from typing import Any, Callable

from .space import Parameter, Point


def _name_of(thing: Any) -> str:
    if isinstance(thing, functools.partial):
        return _name_of(thing.func)
    # `Kernel.apply` goes by its class.
    owner = getattr(thing, "__self__", None)
    named = owner if isinstance(owner, type) else thing
    named = named if hasattr(named, "__qualname__") else type(named)
    return f"{named.__module__}.{named.__qualname__}"


def shown(value: Any) -> str:
    """The same in every run."""
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


class SavedFailure:
    def __init__(self, folder: Path, function: Callable[..., Any], make_inputs: Callable[..., Any]):
        name = _name_of(function)
        digest = hashlib.sha256(f"{name} {_name_of(make_inputs)}".encode()).hexdigest()[:12]
        self.file = folder / f"{re.sub(r'[^A-Za-z0-9_.]+', '', name)[-80:]}-{digest}.json"

    def read(self, parameters: dict[str, Parameter]) -> tuple[Point, int] | None:
        """The point and its seed. None if there is none, or the test no longer has its values."""
        try:
            saved = json.loads(self.file.read_text(encoding="utf-8-sig"))
            seed, arguments = int(saved["seed"]) % 2**32, dict(saved["arguments"])
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, LookupError, TypeError) as error:
            warnings.warn(f"{self.file} is not read: {error!r}", stacklevel=2)
            return None
        try:
            return {
                name: one.choices.index(int(arguments[name]))
                if one.is_size
                else list(map(shown, one.choices)).index(arguments[name])
                for name, one in parameters.items()
            }, seed
        except (KeyError, ValueError, TypeError):
            return None

    def write(self, arguments: dict[str, Any], seed: int) -> None:
        saved = {
            "arguments": {name: shown(value) for name, value in arguments.items()},
            "seed": seed,
        }
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.file.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            warnings.warn(f"the failure is not saved in {self.file}: {error}", stacklevel=2)
