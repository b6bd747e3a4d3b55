"""The decorator that makes a function of the user's own an op for `gradfuzz fuzz --plugin`."""

from __future__ import annotations

import re
from typing import Any, Callable, Literal, Mapping, NamedTuple, Sequence, TypeVar, get_args

from .case import DTYPE_NAMES
from .source import literal

Domain = Literal[
    "any", "nonzero", "positive", "above-minus-one", "above-one", "unit", "probability"
]
REAL_TYPES = ("f64", "f32", "f16", "bf16")

_Target = TypeVar("_Target")
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_SIZE = rf"{_NAME}|[1-9][0-9]{{0,3}}"


class Operand(NamedTuple):
    batched: bool
    axes: list[str]
    domain: str
    """One of Domain, or `index` or `mask`."""
    constant: bool = False
    bound: str | None = None
    """The size, or the name of one, that an index is below."""
    ignored: int | None = None
    """A value that an index may have besides."""

    @property
    def dtype(self) -> str:
        """In which it is sampled."""
        return {"index": "i64", "mask": "bool"}.get(self.domain, "f64")


class Declaration(NamedTuple):
    name: str
    function: Callable[..., Any]
    operands: list[Operand]
    elementwise: bool
    order: int
    reference: Callable[..., Any] | None
    dtypes: list[str] | None
    attributes: dict[str, list[Any]]
    detached: list[int]


DECLARED: list[Declaration] = []


def op(
    shapes: str | Sequence[str],
    *,
    domain: str | Sequence[str] = "any",
    elementwise: bool = False,
    order: Literal[1, 2] = 2,
    name: str | None = None,
    reference: Callable[..., Any] | None = None,
    dtypes: Sequence[object] | None = None,
    attributes: Mapping[str, Sequence[object]] | None = None,
    constants: Sequence[int] = (),
    detached: Sequence[int] = (),
) -> Callable[[_Target], _Target]:
    """Declares a function of tensors, or a class with `apply`, and returns it unchanged.

    `shapes` has a pattern for each operand, such as `["...,n", "n,3"]`. A name is the same size and
    `...` the same leading axes wherever it occurs. `domain` is one for all operands, or one for
    each: a Domain, `"mask"`, or `"index:n"` for integers below the size `n`. An `elementwise` op
    makes each element of its results from the matching elements of its broadcast operands. With
    `order=1`, no second derivative is asked for.

    `reference` is a plain implementation, which is run in float64 and defines the right answer.
    `dtypes` lists the types that the op takes. `attributes` lists the values of each argument that
    follows the operands, the plainest first. `constants` has the positions of the real operands
    that get no gradient, and `detached` those of the results that have none.
    """
    if callable(shapes):
        raise TypeError('gradfuzz.op needs the shapes of the operands, as in @gradfuzz.op("...")')
    patterns = [shapes] if isinstance(shapes, str) else list(shapes)
    domains = [domain] * len(patterns) if isinstance(domain, str) else list(domain)
    if not patterns:
        raise ValueError("an op needs at least one operand")
    if len(domains) != len(patterns):
        raise ValueError(f"there are {len(patterns)} shapes and {len(domains)} domains")
    if order not in (1, 2):
        raise ValueError(f"order is {order!r}, and must be 1 or 2")
    plain = getattr(reference, "apply", reference)
    if plain is not None and not callable(plain):
        raise TypeError(f"the reference {reference!r} is not a function")
    operands = _with_constants(list(map(_operand, patterns, domains)), constants)
    _check_bounds(operands)
    types = None if dtypes is None else _types(dtypes)
    choices = {key: _values(key, values) for key, values in (attributes or {}).items()}
    held = _positions("detached", detached)

    def declare(target: _Target) -> _Target:
        function = getattr(target, "apply", target)
        own_name = name or getattr(target, "__name__", "")
        if not callable(function):
            raise TypeError(f"{target!r} is not a function, and has no `apply`")
        if not re.fullmatch(_NAME, own_name):
            raise ValueError(f"{own_name!r} cannot name an op; give one with name=")
        DECLARED.append(
            Declaration(
                own_name, function, operands, bool(elementwise), order, plain, types, choices, held
            )
        )
        return target

    return declare


def _operand(pattern: str, domain: str) -> Operand:
    if not isinstance(pattern, str):
        raise TypeError(f'a shape is a string such as "n,3", not {pattern!r}')
    axes = [axis.strip() for axis in pattern.split(",")] if pattern.strip() else []
    batched = axes[:1] == ["..."]
    axes = axes[batched:]
    if not all(re.fullmatch(_SIZE, axis) for axis in axes):
        raise ValueError(
            f"the shape {pattern!r} must be names and sizes from 1 to 9999 between commas, "
            "of which the first may be ..."
        )
    if index := re.fullmatch(rf"index: *({_SIZE})(?: or (-[0-9]{{1,6}}))?", str(domain)):
        ignored = int(index[2]) if index[2] else None
        return Operand(batched, axes, "index", bound=index[1], ignored=ignored)
    if domain not in (*get_args(Domain), "mask"):
        raise ValueError(
            f"the domain {domain!r} is not one of {', '.join(get_args(Domain))}, mask, and the "
            'forms "index:n" and "index:n or -100"'
        )
    return Operand(batched, axes, domain)


def _positions(argument: str, given: Sequence[int]) -> list[int]:
    if not isinstance(given, (list, tuple)) or not all(type(k) is int and k >= 0 for k in given):
        raise ValueError(f"{argument} is {given!r}, and must be a list of positions from 0 on")
    return list(given)


def _with_constants(operands: list[Operand], constants: Sequence[int]) -> list[Operand]:
    for position in _positions("constants", constants):
        if position >= len(operands):
            raise ValueError(f"constants names operand {position}, and there are {len(operands)}")
        operands[position] = operands[position]._replace(constant=True)
    if all(one.constant or one.dtype != "f64" for one in operands):
        raise ValueError("an op needs a real operand that is not a constant")
    return operands


def _check_bounds(operands: list[Operand]) -> None:
    names = {axis for one in operands for axis in one.axes}
    for one in operands:
        if one.bound and not one.bound.isdigit() and one.bound not in names:
            raise ValueError(f"an index is to be below {one.bound}, which is in no shape")


def _types(given: Sequence[object]) -> list[str]:
    """From our own names, a framework's, or its types."""
    spellings = {text: short for short in REAL_TYPES for text in (short, DTYPE_NAMES[short])}
    found = set()
    for dtype in given if isinstance(given, (list, tuple)) else [given]:
        text = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]
        if text not in spellings:
            raise ValueError(f"the type {dtype!r} is not one of {', '.join(REAL_TYPES)}")
        found.add(spellings[text])
    if not found:
        raise ValueError("dtypes is empty")
    return [dtype for dtype in REAL_TYPES if dtype in found]


def _values(name: str, values: Sequence[object]) -> list[Any]:
    # In a case, an attribute named dtype is the type of a cast.
    if not isinstance(name, str) or not re.fullmatch(_NAME, name) or name == "dtype":
        raise ValueError(f"{name!r} cannot name an attribute")
    if not isinstance(values, (list, tuple, range)) or not values:
        raise ValueError(f"the attribute {name} needs a list of its values, as in [{values!r}]")
    try:
        return list({literal(value): value for value in values}.values())
    except ValueError as error:
        raise ValueError(
            f"the attribute {name} has a value that no case can hold: {error}"
        ) from None
