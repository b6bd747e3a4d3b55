"""Gives a script the helper functions and the imports that it names, and no others."""

from __future__ import annotations

import ast
import inspect
from types import ModuleType
from typing import Iterator, Mapping

_STANDARD = ("faulthandler", "itertools", "math", "subprocess", "sys", "traceback")


def _names(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def _functions(module: ModuleType) -> Iterator[tuple[str, str]]:
    """The name and source of each, without the annotations, whose names a script lacks."""
    source = inspect.getsource(module)
    lines = source.splitlines()
    for node in ast.parse(source).body:
        if not isinstance(node, ast.FunctionDef):
            continue
        parameters = inspect.signature(getattr(module, node.name)).parameters.values()
        bare = inspect.Signature([item.replace(annotation=item.empty) for item in parameters])
        body = lines[node.body[0].lineno - 1 : node.end_lineno]
        yield node.name, "\n".join([f"def {node.name}{bare}:", *body])


def link(
    source: str, modules: list[ModuleType], imports: Mapping[str, str]
) -> tuple[str, list[str]]:
    """The import lines for `source`, and the definitions that it needs from `modules`."""
    available = dict(function for module in modules for function in _functions(module))
    names = _names(source)
    needed: set[str] = set()
    while fresh := (names & available.keys()) - needed:
        needed |= fresh
        names.update(*(_names(available[name]) for name in fresh))
    standard = [f"import {name}" for name in _STANDARD if name in names]
    framework = [line for name, line in imports.items() if name in names]
    header = "\n".join([*standard, "", *framework])
    return header, [definition for name, definition in available.items() if name in needed]
