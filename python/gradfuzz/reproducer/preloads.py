"""How a reproducer runs an item of `--preload`: from a copy of its text, where that is the same."""

from __future__ import annotations

import ast
import os
import sys
import tokenize
from importlib.machinery import PathFinder

from ..source import indented, literal

# A longer text would bury the case.
_MOST_CHARACTERS = 4000


def _imports_a_neighbour(text: str, folder: str) -> bool:
    """The loaded modules count too, since a later preload can import from this one's folder."""
    names = set(sys.modules)
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
    packages = {name.partition(".")[0] for name in names}
    return any(PathFinder.find_spec(package, [folder]) for package in packages)


def movable_text(path: str) -> str | None:
    """The text of a small file that does not depend on where it lies."""
    try:
        with tokenize.open(path) as file:
            text = file.read(_MOST_CHARACTERS + 1)
        if len(text) > _MOST_CHARACTERS or "__file__" in text:
            return None
        return None if _imports_a_neighbour(text, os.path.dirname(path)) else text
    except (OSError, SyntaxError, ValueError):
        # It has been changed or removed since the worker ran it.
        return None


def preload_lines(item: str) -> list[str]:
    text = movable_text(item) if item.startswith("/") else None
    if text is None:
        return [f"preload({literal(item)})"]
    lines = [literal(line) for line in text.splitlines(keepends=True) or [""]]
    return ["preload_text(", *indented([f"{literal(os.path.basename(item))},", *lines]), ")"]
