"""Gives a script the helper functions and the imports that it names, and no others."""

from __future__ import annotations

import ast
import inspect
import re
import sys
from typing import Iterator, Mapping

_STANDARD = (
    "contextlib",
    "faulthandler",
    "importlib",
    "itertools",
    "math",
    "operator",
    "os",
    "subprocess",
    "sys",
    "traceback",
)
_PACKAGE = __name__.partition(".")[0]


def _names(source: str) -> set[str]:
    """Those that the source reads and does not itself define."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return names - {node.name for node in nodes if isinstance(node, ast.FunctionDef)}


def _heading(node: ast.FunctionDef, source: str) -> str:
    arguments = node.args
    parameters = [argument.arg for argument in arguments.args]
    for place, default in enumerate(arguments.defaults, len(parameters) - len(arguments.defaults)):
        parameters[place] += f"={ast.get_source_segment(source, default)}"
    parameters += [f"*{arguments.vararg.arg}"] if arguments.vararg else []
    parameters += [f"**{arguments.kwarg.arg}"] if arguments.kwarg else []
    return f"{' ' * node.col_offset}def {node.name}({', '.join(parameters)}):"


def _without_annotations(source: str) -> str:
    """A script lacks their names."""
    lines = source.splitlines()
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    for node in sorted(functions, key=lambda node: -node.lineno):
        end = node.lineno
        while not lines[end - 1].endswith(":"):
            end += 1
        lines[node.lineno - 1 : end] = [_heading(node, source)]
    return re.sub(r"^( +\w+): [\w\[\], ]+ = ", r"\1 = ", "\n".join(lines), flags=re.M)


def functions_in(namespace: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """The name and source of our own functions in it, and of those beside them."""
    modules = {value.__module__ for value in namespace.values() if inspect.isfunction(value)}
    beside = [vars(sys.modules[name]) for name in sorted(modules) if name.startswith(_PACKAGE)]
    for scope in [*beside, namespace]:
        for name, value in scope.items():
            if inspect.isfunction(value) and value.__module__.startswith(_PACKAGE):
                yield name, _without_annotations(inspect.getsource(value))


def _reach(source: str, available: Mapping[str, str]) -> set[str]:
    """The names in the source, and in the functions that it calls."""
    names = _names(source)
    needed: set[str] = set()
    while fresh := (names & available.keys()) - needed:
        needed |= fresh
        names.update(*(_names(available[name]) for name in fresh))
    return names


def link(
    source: str, namespace: Mapping[str, object], imports: Mapping[str, str], prologue: str = ""
) -> tuple[str, list[str]]:
    """The head of a script for `source`, and the definitions that it needs from `namespace`.

    The head has the imports, and `prologue` before those of the framework.
    """
    available = dict(functions_in(namespace))
    early = _reach(prologue, available)
    names = early | _reach(source, available)
    standard = [f"import {name}" for name in _STANDARD if name in names]
    first = "".join(f"{text}\n\n\n" for name, text in available.items() if name in early)
    framework = [line for name, line in imports.items() if name in names]
    middle = [(first and "\n") + first + prologue, ""] if prologue else []
    header = "\n".join([*standard, "", *middle, *framework])
    return header, [text for name, text in available.items() if name in names - early]
