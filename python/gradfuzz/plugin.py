"""The decorator that makes a function of the user's own an op for `gradfuzz fuzz --plugin`."""

from __future__ import annotations

import re
from typing import Any, Callable, Literal, NamedTuple, Sequence, TypeVar, get_args

Domain = Literal[
    "any", "nonzero", "positive", "above-minus-one", "above-one", "unit", "probability"
]
_Target = TypeVar("_Target")


class Operand(NamedTuple):
    batched: bool
    axes: list[str]
    domain: str


class Declaration(NamedTuple):
    name: str
    function: Callable[..., Any]
    operands: list[Operand]
    elementwise: bool
    order: int


DECLARED: list[Declaration] = []


def op(
    shapes: str | Sequence[str],
    *,
    domain: Domain | Sequence[Domain] = "any",
    elementwise: bool = False,
    order: Literal[1, 2] = 2,
    name: str | None = None,
) -> Callable[[_Target], _Target]:
    """Declares a function of tensors, or a class with `apply`, and returns it unchanged.

    `shapes` has a pattern for each operand, such as `["...,n", "n,3"]`. A name is the same size and
    `...` the same leading axes wherever it occurs. `domain` is one for all operands, or one for
    each. An `elementwise` op makes each element of its result from the matching elements of its
    broadcast operands. With `order=1`, no second derivative is asked for.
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
    operands = list(map(_operand, patterns, domains))

    def declare(target: _Target) -> _Target:
        function = getattr(target, "apply", target)
        own_name = name or getattr(target, "__name__", "")
        if not callable(function):
            raise TypeError(f"{target!r} is not a function, and has no `apply`")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", own_name):
            raise ValueError(f"{own_name!r} cannot name an op; give one with name=")
        DECLARED.append(Declaration(own_name, function, operands, bool(elementwise), order))
        return target

    return declare


def _operand(pattern: str, domain: str) -> Operand:
    if not isinstance(pattern, str):
        raise TypeError(f'a shape is a string such as "n,3", not {pattern!r}')
    axes = [axis.strip() for axis in pattern.split(",")] if pattern.strip() else []
    batched = axes[:1] == ["..."]
    axes = axes[batched:]
    if not all(re.fullmatch(r"[A-Za-z_]\w*|[1-9][0-9]{0,3}", axis, re.ASCII) for axis in axes):
        raise ValueError(
            f"the shape {pattern!r} must be names and sizes from 1 to 9999 between commas, "
            "of which the first may be ..."
        )
    if domain not in get_args(Domain):
        raise ValueError(f"the domain {domain!r} is not one of {', '.join(get_args(Domain))}")
    return Operand(batched, axes, domain)
