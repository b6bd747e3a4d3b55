"""An engine's op mappings, which serve both to run a call and to print it.

A mapping is a Python expression with fields: `{0}` is an operand, `{operands}` is the list of them
all, and any other name is an attribute or a Derived field. Only the mappings are ever compiled; a
case's operands and attributes reach them as arguments.
"""

from __future__ import annotations

import re
from typing import Any, Callable, Dict, List, Mapping, NamedTuple, Union

from .case import Call
from .source import literal, variable, variables

Attributes = Dict[str, Any]
Function = Callable[[List[Any], Attributes], Any]

_FIELD = re.compile(r"\{(\w+)\}")
_KEYWORD = re.compile(r", (\w+)=\{\1\}")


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


class UnmappedOpError(NotImplementedError):
    pass


class OpTable:
    def __init__(
        self,
        namespace: Mapping[str, object],
        ops: Mapping[str, Template],
        in_place_ops: Mapping[str, Template],
        derived: Mapping[str, Derived],
        implied: Mapping[str, object],
    ) -> None:
        """`namespace` holds the modules that the mappings name.

        `implied` holds keyword arguments that have this same default wherever they occur, and
        that a person would therefore leave out.
        """
        self.ops = ops
        self.in_place_ops = in_place_ops
        self._derived = derived
        self._implied = implied
        self._globals = {**namespace, "derived": derived}
        self._compiled: dict[str, Function] = {}

    def apply(self, call: Call, operands: list[Any]) -> Any:
        template = self._template(call)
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

        return _FIELD.sub(field, _KEYWORD.sub(keyword, self._template(call)))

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
        function: Function = eval(source, self._globals)
        self._compiled[template] = function
        return function


def _slices(attributes: Attributes) -> list[Any]:
    chosen = slice(attributes["start"], attributes["end"], attributes["step"])
    dim = attributes["dim"]
    return [slice(None)] * dim + [chosen] if dim >= 0 else [..., chosen] + [slice(None)] * ~dim


def _subscript(attributes: Attributes) -> object:
    parts = _slices(attributes)
    return parts[0] if len(parts) == 1 else tuple(parts)


def _subscript_source(attributes: Attributes) -> str:
    def text(part: Any) -> str:
        if part is ...:
            return "..."
        if part.start is None:
            return ":"
        step = "" if part.step == 1 else f":{literal(part.step)}"
        return f"{literal(part.start)}:{literal(part.stop)}{step}"

    return ", ".join(map(text, _slices(attributes)))


SUBSCRIPT = Derived(_subscript, _subscript_source)
"""What goes between the brackets for the op `slice`, in any framework with NumPy's indexing."""
