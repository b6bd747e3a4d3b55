"""Joins the calls that follow each other in one `vmap`, or in one autocast region."""

from __future__ import annotations

import itertools
from typing import Iterator, NamedTuple, Union

from .case import Block, Call, Statement


class Autocast(NamedTuple):
    dtype: str
    """`f16`, `bf16` or `off`."""
    statements: list[Statement]


class Vmap(NamedTuple):
    arguments: list[str]
    axes: list[int | None]
    parameters: list[str]
    body: Block
    """It uses only the parameters, and what it yields keeps its names outside."""


Region = Union[Statement, Autocast, Vmap]


def _outermost(statement: Statement) -> str | None:
    return statement.autocast[0] if isinstance(statement, Call) and statement.autocast else None


def _has_rows(statement: Statement) -> bool:
    return isinstance(statement, Call) and bool(statement.vmap)


def _vmap(calls: list[Call]) -> Vmap:
    made = [name for call in calls for name in call.results]
    taken: dict[tuple[str, int | None], str] = {}

    def row_of(name: str | None, axis: int | None) -> str | None:
        if name is None or name in made:
            return name
        is_taken = any(other == name and along != axis for other, along in taken)
        return taken.setdefault(
            (name, axis), f"{name[:50]}_again_{len(taken)}" if is_taken else name
        )

    body: list[Statement] = [
        call._replace(operands=list(map(row_of, call.operands, call.vmap)), vmap=())
        for call in calls
    ]
    return Vmap(
        [name for name, _ in taken],
        [axis for _, axis in taken],
        list(taken.values()),
        Block(body, made),
    )


def _vmaps(calls: list[Call]) -> Iterator[Vmap]:
    """A call stays in a `vmap` if it takes a row of something that is known to have its rows."""
    together: list[Call] = []
    for call in calls:
        made = {name for other in together for name in other.results}
        mapped: set[tuple[str | None, int | None]] = {(name, 0) for name in made}
        mapped.update(pair for other in together for pair in zip(other.operands, other.vmap))
        own = list(zip(call.operands, call.vmap))
        shares_rows = any(axis is not None and (name, axis) in mapped for name, axis in own)
        if together and (not shares_rows or any(name in made and axis != 0 for name, axis in own)):
            yield _vmap(together)
            together = []
        together.append(call)
    yield _vmap(together)


def regions(statements: list[Statement]) -> Iterator[Region]:
    """The statements in their order. Those inside an Autocast still have their inner regions."""
    for dtype, run in itertools.groupby(statements, _outermost):
        if dtype is not None:
            calls = [call for call in run if isinstance(call, Call)]
            yield Autocast(dtype, [call._replace(autocast=call.autocast[1:]) for call in calls])
            continue
        for has_rows, part in itertools.groupby(run, _has_rows):
            if has_rows:
                yield from _vmaps([call for call in part if isinstance(call, Call)])
            else:
                yield from part
