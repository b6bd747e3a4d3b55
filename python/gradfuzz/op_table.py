"""An engine's op mappings, which serve both to run a call and to print it.

A mapping is a Python expression with fields: `{0}` is an operand, `{operands}` is the list of them
all, and any other name is an attribute or a Derived field. Only the mappings are ever compiled; a
case's operands and attributes reach them as arguments.
"""

from __future__ import annotations

import math
import re
from typing import Any, Callable, Dict, List, Mapping, NamedTuple, Sequence, Union

from .case import TYPE_NAMES, Call
from .folding import Operand, folded
from .source import literal, variable, variables

Attributes = Dict[str, Any]
Function = Callable[[List[Any], Attributes], Any]

MAPPING_FILE = "the mapping "
"""What a traceback has in place of a file's name, followed by the mapping."""

_FIELD = re.compile(r"\{(\w+)\}")
_KEYWORD = re.compile(r", \w+=\{(\w+)\}")


class Either(NamedTuple):
    """For an op that the framework spells in two ways, depending on the call."""

    condition: Callable[[Call], object]
    then: str
    otherwise: str


Template = Union[str, Either]


class Derived(NamedTuple):
    """A field that is computed from the attributes."""

    value: Callable[[Attributes], object]
    source: Callable[[Attributes], str] | None = None
    """Needed only if the value has no literal."""


class Limit(NamedTuple):
    """A corner of some ops that the framework does not have."""

    ops: Sequence[str]
    applies: Callable[[list[Any], Attributes], object]
    what: str


class UnmappedOpError(NotImplementedError):
    pass


class OpTable:
    def __init__(
        self,
        namespace: Mapping[str, object],
        ops: Mapping[str, Template],
        in_place_ops: Mapping[str, Template] | None = None,
        derived: Mapping[str, Derived] | None = None,
        implied: Mapping[str, object] | None = None,
        limits: Sequence[Limit] = (),
    ) -> None:
        """`namespace` holds the modules and the functions that the mappings name.

        `implied` holds keyword arguments that have this same default wherever they occur, and
        that a person would therefore leave out.
        """
        self.ops = ops
        self.in_place_ops = in_place_ops or {}
        self.namespace = namespace
        self._derived = {**_COMMON_FIELDS, **(derived or {})}
        self._implied = implied or {}
        self._all_limits = limits
        self._limits = {op: [limit for limit in limits if op in limit.ops] for op in ops}
        self._globals = {**namespace, "derived": self._derived}
        self._compiled: dict[str, Function] = {}

    def extended(
        self,
        ops: Mapping[str, Template],
        names: Mapping[str, object],
        derived: Mapping[str, Derived] | None = None,
    ) -> OpTable:
        """A copy with more mappings, and with the names and fields that they use."""
        return OpTable(
            {**self.namespace, **names},
            {**self.ops, **ops},
            self.in_place_ops,
            {**self._derived, **(derived or {})},
            self._implied,
            self._all_limits,
        )

    def apply(self, call: Call, operands: list[Any]) -> Any:
        template = self._template(call)
        for limit in self._limits.get(call.op, ()):
            if limit.applies(operands, call.attributes):
                raise UnmappedOpError(f"this engine lacks {limit.what}")
        function = self._compiled.get(template) or self._compile(template)
        return function(operands, call.attributes)

    def render(self, call: Call) -> str:
        def keyword(match: re.Match[str]) -> str:
            name = match[1]
            implied = name in self._implied and call.attributes[name] == self._implied[name]
            return "" if implied else match[0]

        def field(match: re.Match[str]) -> str:
            name = match[1]
            if name.isdigit():
                return variable(call.operands[int(name)])
            if name == "operands":
                return f"[{variables(call.operands)}]"
            if name not in self._derived:
                return literal(call.attributes[name])
            value, source = self._derived[name]
            return source(call.attributes) if source else literal(value(call.attributes))

        source = _FIELD.sub(field, _KEYWORD.sub(keyword, self._template(call)))
        operands = [variable(name) for name in call.operands if name is not None]
        return folded(source, {name: Operand(name) for name in operands})

    def _template(self, call: Call) -> str:
        template = (self.in_place_ops if call.in_place else self.ops).get(call.op)
        if isinstance(template, str):
            return template
        if template is None:
            form = "the in-place form of " if call.in_place else ""
            raise UnmappedOpError(f"this engine has no mapping for {form}{call.op}")
        return template.then if template.condition(call) else template.otherwise

    def _compile(self, template: str) -> Function:
        def field(match: re.Match[str]) -> str:
            name = match[1]
            if name.isdigit():
                return f"operands[{name}]"
            if name in self._derived:
                return f"derived[{name!r}].value(attributes)"
            return name if name == "operands" else f"attributes[{name!r}]"

        source = "lambda operands, attributes: " + _FIELD.sub(field, template)
        function: Function = eval(compile(source, MAPPING_FILE + template, "eval"), self._globals)
        self._compiled[template] = function
        return function


def _subscript(chosen: Callable[[Attributes], Any]) -> Derived:
    """What goes between the brackets to index along `dim`, in NumPy's way."""

    def parts(attributes: Attributes) -> list[Any]:
        dim, part = attributes["dim"], chosen(attributes)
        return [slice(None)] * dim + [part] if dim >= 0 else [..., part] + [slice(None)] * ~dim

    def text(part: Any) -> str:
        if not isinstance(part, slice):
            return "..." if part is ... else literal(part)
        if part.start is None:
            return ":"
        step = "" if part.step == 1 else f":{literal(part.step)}"
        return f"{literal(part.start)}:{literal(part.stop)}{step}"

    return Derived(
        lambda attributes: (
            chosen(attributes) if attributes["dim"] == 0 else tuple(parts(attributes))
        ),
        lambda attributes: ", ".join(map(text, parts(attributes))),
    )


_MATRIX_ORDS = {"fro": "fro", "one": 1, "infinity": math.inf}
_COMMON_FIELDS = {
    "sliced": _subscript(lambda given: slice(given["start"], given["end"], given["step"])),
    "selected": _subscript(lambda attributes: attributes["index"]),
    # A reduction's `dim`, where None means all axes.
    "axes": Derived(lambda attributes: _axes(attributes["dim"])),
    "only_axis": Derived(lambda attributes: next(iter(attributes["dim"]), None)),
    "whole_exponent": Derived(lambda attributes: _whole(attributes["exponent"])),
    "dtype_name": Derived(lambda attributes: TYPE_NAMES[attributes["dtype"]]),
    "matrix_ord": Derived(lambda attributes: _MATRIX_ORDS[attributes["ord"]]),
    "length_or_none": Derived(lambda attributes: attributes["length"] or None),
    "size_or_none": Derived(lambda attributes: attributes["size"] or None),
    "triangle": Derived(lambda attributes: "U" if attributes["upper"] else "L"),
    "spectral_ord": Derived(lambda attributes: -2 if attributes["smallest"] else 2),
    "is_tanh": Derived(lambda attributes: attributes["approximate"] == "tanh"),
}


def _axes(dim: list[int]) -> object:
    return dim[0] if len(dim) == 1 else tuple(dim) or None


def _whole(number: float) -> float:
    """As a person writes an exponent, which in some frameworks picks another kernel."""
    return int(number) if number.is_integer() else number


def scaled(plain: str, otherwise: str) -> Either:
    """For an op whose `alpha` the framework lacks."""
    return Either(lambda call: call.attributes["alpha"] == 1, plain, otherwise)


def accumulating(adding: str, assigning: str) -> Either:
    return Either(lambda call: call.attributes["accumulate"], adding, assigning)


def biased(template: str) -> Either:
    """For an op whose last operand is an optional bias, where the framework leaves adding it."""
    return Either(lambda call: call.operands[2] is None, template, template + " + {2}")
