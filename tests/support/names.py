"""Prints each name in an engine's mappings that its framework lacks: `names.py ENGINE`.

It runs in the framework's interpreter, and reads the mappings without running them, so it sees the
branches that few cases take.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import json
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType
from typing import Any, Iterator

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

from gradfuzz import engines
from gradfuzz.case import Array, Given
from gradfuzz.op_table import OpTable

OPERAND, FIELD = "an_operand", "a_field"


def _chain(node: ast.expr) -> list[str]:
    """The parts of `a.b.c`, and none if it starts with anything but a name."""
    if isinstance(node, ast.Attribute):
        return (start := _chain(node.value)) and [*start, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


def _bound(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    imported = {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    defined = {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
    return stored | imported | defined | {n.arg for n in nodes if isinstance(n, ast.arg)}


def _missing(source: str, scope: Any, tensor: Any, seen: set[Any]) -> Iterator[str]:
    tree = ast.parse(source)
    own = _bound(tree) | {FIELD}
    scope = {**vars(builtins), **scope, OPERAND: tensor}
    for node in ast.walk(tree):
        first, *rest = _chain(node) or [FIELD]
        if first in own:
            continue
        if first not in scope:
            yield first
            continue
        value = scope[first]
        if inspect.isfunction(value) and value.__module__.startswith("gradfuzz.") and not rest:
            if value not in seen:
                seen.add(value)
                helper = textwrap.dedent(inspect.getsource(value))
                yield from _missing(helper, value.__globals__, tensor, seen)
            continue
        for name in rest:
            if value is not tensor and not isinstance(value, (ModuleType, type)):
                break
            if name not in dir(value) and not hasattr(value, name):
                yield ".".join([first, *rest])
                break
            value = None if value is tensor else getattr(value, name)


def missing_names(table: OpTable, tensor: Any) -> dict[str, list[str]]:
    """By op. A method is looked up on `tensor` where its receiver is an operand."""
    missing: dict[str, list[str]] = {}
    for op, template in [*table.ops.items(), *table.in_place_ops.items()]:
        for text in [template] if isinstance(template, str) else template[1:]:
            source = re.sub(r"\{\w+\}", FIELD, re.sub(r"\{\d+\}", OPERAND, text))
            for name in sorted(set(_missing(source, table.namespace, tensor, set()))):
                missing.setdefault(op, []).append(name)
    return missing


def main(engine: str) -> None:
    adapter = engines.start(engine, "cpu")
    tensor = adapter.make(Given("x", Array("f32", [1], memoryview(bytearray(8)))))
    if engine == "paddle-static":
        tensor = sys.modules["paddle"].static.data("x", [1], "float32")
    print(json.dumps(missing_names(adapter.table, tensor)))


if __name__ == "__main__":
    main(sys.argv[1])
