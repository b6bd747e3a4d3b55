"""Lays out a snippet: the preloads, the imports, the case, and a line that prints the defect."""

from __future__ import annotations

import ast
import inspect
import keyword
import os
import re
from typing import Mapping, Sequence

from ..case import Case
from ..folding import Operand
from ..reproducer import recipes
from ..reproducer.linker import functions_in, link
from ..reproducer.preloads import movable_text
from ..source import literal, variable, wrapped
from .body import Body
from .defaults import without_defaults
from .idiom import Idiom
from .inlining import inlined
from .names import shortened, without_unused
from .symptom import Symptom

_MOST_PASTED_LINES = 8


def _import_of(module: str) -> list[str]:
    if all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        return [f"import {module}"]
    return [f"__import__({literal(module)})"]


def _preload(item: str) -> list[str]:
    if not item.startswith("/"):
        return _import_of(item)
    text = movable_text(item)
    if text is not None:
        tree = ast.parse(text)
        start = tree.body[0].end_lineno if ast.get_docstring(tree) else 0
        lines = "\n".join(text.split("\n")[start:]).strip().split("\n")
        if len(lines) <= _MOST_PASTED_LINES and "__future__" not in text:
            return lines
    folder, name = os.path.split(item)
    module = _import_of(os.path.splitext(name)[0])
    return ["import sys", f"sys.path.insert(0, {literal(folder)})", *module]


def write_snippet(
    idiom: Idiom,
    case: Case,
    subject: str | None,
    shapes: Mapping[str, Sequence[int]],
    symptom: Symptom,
) -> str:
    dialect = idiom.adapter.dialect()
    namespace = {**vars(recipes), **dialect.namespace()}
    known: dict[str, object] = {
        name: value
        for name, value in namespace.items()
        if inspect.isfunction(value) and value.__module__.endswith(".engines.shapes")
    }
    known.update({variable(name): Operand(variable(name), shapes[name]) for name in shapes})

    body = Body(idiom, dialect, case, subject)
    threads = [f"use_threads({literal(case.threads)})"] * (case.threads > 1)
    text = "\n".join([*idiom.setup(case), *threads, *body.lines()])
    helpers_at_hand = functions_in(namespace)
    text = inlined(
        text, {name: code for name, code in helpers_at_hand if name not in vars(recipes)}, known
    )
    if not idiom.cautious:
        text = without_defaults(text, namespace)
    # It comes after the folding, which would put the right shape in the place of the engine's.
    text += "\n" + symptom.printing(idiom, body.shown)
    text = shortened(without_unused(text, [variable(given.name) for given in case.givens]))
    imports, helpers = link(text, namespace, {**dialect.imports, **idiom.imports})

    head = [line for item in idiom.adapter.preloads for line in _preload(item)]
    head += [line for line in imports.split("\n") if line and line not in head]
    lines = [part for line in text.strip().split("\n") for part in wrapped(line)]
    code = re.sub(r"\n{3,}", "\n\n", "\n\n".join([*helpers, "\n".join(lines)]))
    return "\n".join([*head, "", code, ""])
