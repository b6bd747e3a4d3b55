"""The names in a snippet: none that is unused, and no number where a letter is enough."""

from __future__ import annotations

import ast
import collections
import re
from typing import Any, Collection, Mapping

from ..folding import Source

_NUMBERED = re.compile(r"[a-z][0-9]+")
_LETTERS = {"v": "y", "d": "dual"}


def names_read(lines: list[str]) -> set[str]:
    nodes = ast.walk(ast.parse("\n".join(lines)))
    return {one.id for one in nodes if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Load)}


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Also where a name is a string, as that of a static graph's input is."""

    def replacement(node: Any, _: ast.AST) -> str | None:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return repr(names[node.value]) if node.value in names else None
        if isinstance(node, (ast.Name, ast.arg)):
            return names.get(node.id if isinstance(node, ast.Name) else node.arg)
        return None

    return Source(text).rewritten(replacement)


def _names_in(tree: ast.AST) -> list[str]:
    nodes = [node for node in ast.walk(tree) if isinstance(node, (ast.Name, ast.arg))]
    return sorted({node.id if isinstance(node, ast.Name) else node.arg for node in nodes})


def without_unused(text: str, givens: Collection[str]) -> str:
    """Unless it only makes a given, a call stays, since it may be what goes wrong."""
    source, read = Source(text), names_read([text])

    def replacement(node: Any, _: ast.AST) -> str | None:
        if isinstance(node, ast.Name):
            return None if node.id in read else "_"
        if not isinstance(node, ast.Assign) or read.intersection(_names_in(node.targets[0])):
            return None
        is_idle = isinstance(node.value, (ast.Attribute, ast.Name))
        is_idle |= source.text(node.targets[0]) in givens
        return "pass" if is_idle else source.text(node.value)

    # A block keeps a `pass` that is its first line.
    result = re.sub(r"(?<!:)\n *pass$|\Apass\n", "", source.rewritten(replacement), flags=re.M)
    return text if result == text else without_unused(result, givens)


def shortened(text: str) -> str:
    names = _names_in(ast.parse(text))
    numbered = [name for name in names if _NUMBERED.fullmatch(name)]
    counts = collections.Counter(name[0] for name in numbered)
    shorter = {
        name: _LETTERS.get(name[0], name[0]) + (name[1:] if counts[name[0]] > 1 else "")
        for name in numbered
    }
    return renamed(text, {name: new for name, new in shorter.items() if new not in names})
