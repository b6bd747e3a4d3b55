"""Leaves out the arguments that only repeat a function's defaults."""

from __future__ import annotations

import ast
import inspect
import re
from typing import Any, Mapping

from ..folding import Source, value_of

_NO_DEFAULT = inspect.Parameter.empty


def _documented(function: Any) -> dict[str, object]:
    """A function that is written in C has its signature only at the top of its docstring."""
    listed = re.match(r"\s*\w+\((.*?)\) ->", function.__doc__ or "", re.S)
    if not listed:
        return {}
    signature: Any = ast.parse(f"def f({listed[1]}): pass").body[0]
    positional, named = signature.args.args, signature.args.kwonlyargs
    defaults = [None] * (len(positional) - len(signature.args.defaults)) + signature.args.defaults
    return {
        parameter.arg: getattr(default, "value", _NO_DEFAULT)
        for parameter, default in zip(positional + named, defaults + signature.args.kw_defaults)
    }


def _defaults_of(name: str, namespace: Mapping[str, object]) -> dict[str, object]:
    """By parameter, in order. Empty if `name` is not a function of a module's."""
    first, *rest = name.split(".")
    try:
        function: Any = namespace[first]
        for attribute in rest:
            function = getattr(function, attribute)
        if inspect.isbuiltin(function):
            return _documented(function)
        return {key: one.default for key, one in inspect.signature(function).parameters.items()}
    except (AttributeError, KeyError, SyntaxError, TypeError, ValueError):
        return {}


def _repeats(argument: str, default: object) -> bool:
    try:
        value = value_of(argument, {})
    except Exception:
        return False
    if isinstance(value, list) and type(default) is int:
        # One number stands for the same on each axis.
        return bool(value) and all(item == default for item in value)
    return isinstance(default, (type(None), bool, int, float, str)) and value == default


def without_defaults(text: str, namespace: Mapping[str, object]) -> str:
    source = Source(text)

    def replacement(node: Any, _: ast.AST) -> str | None:
        if not isinstance(node, ast.Call) or any(one.arg is None for one in node.keywords):
            return None
        name = source.text(node.func)
        defaults = _defaults_of(name, namespace)
        arguments = [source.text(argument) for argument in node.args]
        for default in reversed([*defaults.values()][: len(arguments)]):
            if len(arguments) > len(defaults) or not _repeats(arguments[-1], default):
                break
            arguments.pop()
        for keyword in node.keywords:
            value = source.text(keyword.value)
            if not _repeats(value, defaults.get(keyword.arg or "", _NO_DEFAULT)):
                arguments.append(f"{keyword.arg}={value}")
        is_shorter = len(arguments) < len(node.args) + len(node.keywords)
        return f"{name}({', '.join(arguments)})" if is_shorter else None

    result = source.rewritten(replacement)
    return text if result == text else without_defaults(result, namespace)
