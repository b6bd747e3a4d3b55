"""Puts what an adapter's own functions do in the place of their calls."""

from __future__ import annotations

import ast
import re
from typing import Any, Mapping

from ..folding import Source, expression, folded
from .idiom import tupled


class _NotInlinedError(Exception):
    """The function does more than name some values and end with an expression."""


class _Expansion:
    """One call of a function, whose parameters and locals are bound to texts."""

    def __init__(self, definition: str, known: Mapping[str, object]) -> None:
        self._source = Source(definition)
        self._function = self._source.tree.body[0]
        self._known = known
        self._bound: dict[str, str] = {}
        self._keywords = ("**", "**")

    def of(self, arguments: list[str], keywords: list[str]) -> str:
        signature = self._function.args
        names = [parameter.arg for parameter in signature.args]
        omitted = max(len(names) - len(arguments), 0)
        if omitted > len(signature.defaults) or (keywords and not signature.kwarg):
            raise _NotInlinedError
        defaults = signature.defaults[len(signature.defaults) - omitted :]
        self._bound = dict(zip(names, [*arguments, *map(self._source.text, defaults)]))
        if signature.vararg:
            self._bound[signature.vararg.arg] = f"[{', '.join(arguments[len(names) :])}]"
        if signature.kwarg:
            self._keywords = f", **{signature.kwarg.arg}", "".join(f", {one}" for one in keywords)
        return self._result(self._function.body)

    def _filled(self, node: ast.AST) -> str:
        if isinstance(node, ast.Tuple):
            return tupled([self._filled(part) for part in node.elts])
        text = re.sub(r"(?<=[(\[])\n *|,?\n *(?=[)\]])", "", self._source.text(node))
        source = Source(re.sub(r"\n *", " ", text).replace(*self._keywords))
        for inner in ast.walk(source.tree):
            is_target = isinstance(getattr(inner, "ctx", None), ast.Store)
            name = getattr(inner, "id", None) if is_target else getattr(inner, "arg", None)
            # A lambda or a comprehension hides a name that is bound here.
            if name in self._bound and not isinstance(inner, ast.keyword):
                raise _NotInlinedError
        filled = source.rewritten(lambda name, _: self._bound.get(getattr(name, "id", "")))
        return folded(filled, self._known)

    def _assign(self, target: Any, text: str) -> None:
        if isinstance(target, ast.Name):
            self._bound[target.id] = text
            return
        if not isinstance(expression(text), ast.Tuple):
            text = folded(f"list({text})", self._known)
        source = Source(text)
        values = getattr(source.tree.body[0].value, "elts", [])
        if not isinstance(target, ast.Tuple) or len(values) != len(target.elts):
            raise _NotInlinedError
        for part, value in zip(target.elts, values):
            self._assign(part, source.text(value))

    def _result(self, statements: list[Any]) -> str:
        for place, statement in enumerate(statements):
            is_last_step = isinstance(statement, ast.Expr) and place + 1 == len(statements)
            if is_last_step or (isinstance(statement, ast.Return) and statement.value):
                return self._filled(statement.value)
            if isinstance(statement, ast.Assign):
                self._assign(statement.targets[0], self._filled(statement.value))
            elif isinstance(statement, ast.If):
                taken = {"True": statement.body, "False": statement.orelse}
                test = self._filled(statement.test)
                if test not in taken:
                    break
                return self._result(taken[test] + statements[place + 1 :])
            elif not isinstance(getattr(statement, "value", None), ast.Constant):
                break
        raise _NotInlinedError


def inlined(text: str, definitions: Mapping[str, str], known: Mapping[str, object]) -> str:
    """A function that cannot be written as an expression is still called."""
    text = folded(text, known)
    source = Source(text)

    def replacement(node: Any, parent: ast.AST) -> str | None:
        name = getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""
        # What is unpacked need not be a list first.
        if name == "list" and isinstance(parent, ast.Assign):
            return source.text(node.args[0]) if isinstance(parent.targets[0], ast.Tuple) else None
        if name not in definitions or any(isinstance(one, ast.Starred) for one in node.args):
            return None
        keywords = [f"{keyword.arg}={source.text(keyword.value)}" for keyword in node.keywords]
        try:
            return _Expansion(definitions[name], known).of([*map(source.text, node.args)], keywords)
        except _NotInlinedError:
            return None

    result = source.rewritten(replacement)
    return text if result == text else inlined(result, definitions, known)
