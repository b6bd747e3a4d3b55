"""Edits generated source in place, and works out the parts of it that no tensor's values affect."""

from __future__ import annotations

import ast
import builtins
import itertools
import math
import warnings
from typing import Any, Callable, Mapping, Optional, Sequence

from .source import literal

Replacement = Callable[[Any, ast.AST], Optional[str]]
"""Takes a node and its parent, and gives the node's new text, or None to look inside it."""

_BUILTINS = ("len", "list", "max", "min", "range", "reversed", "slice", "tuple", "zip")
_GLOBALS = {"__builtins__": {name: getattr(builtins, name) for name in _BUILTINS}, "math": math}
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda)


def _is_trailed(node: ast.AST, parent: ast.AST) -> bool:
    """Whether a dot, an index or arguments follow it."""
    is_head = node is getattr(parent, "value", getattr(parent, "func", None))
    return is_head and isinstance(parent, (ast.Attribute, ast.Subscript, ast.Call))


def expression(text: str) -> Any:
    return ast.parse(text, mode="eval").body


class Source:
    """Python 3.8 cannot print a tree, so edits are made at its nodes' places in the text."""

    def __init__(self, text: str) -> None:
        self.tree: Any = ast.parse(text)
        self._bytes = text.encode()
        self._starts = [0, *itertools.accumulate(map(len, self._bytes.splitlines(keepends=True)))]

    def _span(self, node: Any) -> tuple[int, int]:
        start = self._starts[node.lineno - 1] + node.col_offset
        return start, self._starts[node.end_lineno - 1] + node.end_col_offset

    def text(self, node: ast.AST) -> str:
        return self._bytes[slice(*self._span(node))].decode()

    def _edit(self, node: ast.AST, parent: ast.AST, text: str) -> tuple[int, int, str]:
        """With the round brackets that the new text needs there."""
        start, end = self._span(node)
        is_trailed, was_operation = _is_trailed(node, parent), isinstance(node, _OPERATIONS)
        if not is_trailed and (was_operation or not isinstance(parent, _OPERATIONS[:-1])):
            return start, end, text
        if self._bytes[start - 1 : start] + self._bytes[end : end + 1] == b"()":
            start, end = start - 1, end + 1
        return start, end, f"({text})" if isinstance(expression(text), _OPERATIONS) else text

    def rewritten(self, replacement: Replacement) -> str:
        edits = []

        def visit(parent: ast.AST) -> None:
            for node in ast.iter_child_nodes(parent):
                text = replacement(node, parent) if hasattr(node, "end_lineno") else None
                if text is None:
                    visit(node)
                else:
                    edits.append(self._edit(node, parent, text))

        visit(self.tree)
        result = self._bytes
        for start, end, text in sorted(edits, reverse=True):
            result = result[:start] + text.encode() + result[end:]
        return result.decode()


class Operand:
    """Stands for a tensor, of which at most the shape is known. Any other use of it raises."""

    def __init__(self, name: str, shape: Sequence[int] | None = None) -> None:
        self.name = name
        if shape is not None:
            self.shape, self.ndim = tuple(shape), len(shape)

    def dim(self) -> int:
        return self.ndim

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("its values are not known")

    def __eq__(self, other: object) -> bool:
        raise TypeError("its values are not known")


def _text_of(value: object) -> str:
    if isinstance(value, Operand):
        return value.name
    if isinstance(value, list):
        return f"[{', '.join(map(_text_of, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_text_of, value))}{',' * (len(value) == 1)})"
    return literal(value)


def _index_text(parts: tuple[object, ...]) -> str:
    def text(part: object) -> str:
        if not isinstance(part, slice):
            return _text_of(part)
        bounds = [part.start, part.stop, *([] if part.step is None else [part.step])]
        return ":".join("" if bound is None else literal(bound) for bound in bounds)

    return ", ".join(map(text, parts)) or "()"


def value_of(text: str, known: Mapping[str, object]) -> Any:
    """Raises if the expression needs more than `known`, as any call of a framework does."""
    with warnings.catch_warnings():
        # Python warns of `2 is None`.
        warnings.simplefilter("ignore")
        return eval(text, {**_GLOBALS, **known})


def _is_wrapper(node: ast.AST) -> bool:
    """Python 3.8 has a node between a subscript and its index."""
    return type(node).__name__ == "Index"


def _folded_node(
    source: Source, node: Any, parent: ast.AST, known: Mapping[str, object]
) -> str | None:
    if isinstance(node, ast.IfExp):
        return source.text(node.body if value_of(source.text(node.test), known) else node.orelse)
    if isinstance(node, ast.Starred):
        return ", ".join(map(source.text, getattr(node.value, "elts", []))) or None
    if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Dict):
        keys = [value_of(source.text(key), known) for key in node.value.keys if key]
        index: Any = node.slice
        key = index.value if _is_wrapper(index) else index
        return source.text(node.value.values[keys.index(value_of(source.text(key), known))])
    is_index = _is_wrapper(parent) or node is getattr(parent, "slice", None)
    if isinstance(node, (ast.Tuple, ast.List)) and not is_index:
        return None
    text = source.text(node)
    value = value_of(text, known)
    result = _index_text(value) if is_index and isinstance(value, tuple) else _text_of(value)
    # `1 / 6` says more than its digits do.
    is_arithmetic = not any(isinstance(inner, ast.Name) for inner in ast.walk(node))
    return None if result == text or (is_arithmetic and len(result) > len(text)) else result


def folded(text: str, known: Mapping[str, object]) -> str:
    """`known` has an Operand for each tensor, and the functions that only compute with shapes."""
    source = Source(text)

    def replacement(node: Any, parent: ast.AST) -> str | None:
        if not isinstance(node, ast.expr) or isinstance(node, ast.Name):
            return None
        try:
            return _folded_node(source, node, parent, known)
        except Exception:
            return None

    result = source.rewritten(replacement)
    return text if result == text else folded(result, known)
