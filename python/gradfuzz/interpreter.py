"""Runs a program's statements with any adapter's ops and control flow."""

from __future__ import annotations

from typing import Dict, Optional

from .adapter import Adapter, Tensor, Tensors
from .case import Block, Branch, Call, Loop, Statement

Values = Dict[Optional[str], Tensor]
"""Tensors by name. A case defines no name twice, so one table serves all its blocks."""


def run_statements(adapter: Adapter, statements: list[Statement], values: Values) -> None:
    apply = adapter.table.apply
    for statement in statements:
        if isinstance(statement, Call):
            # None, which names an absent operand, is in no table.
            results = apply(statement, list(map(values.get, statement.operands)))
            if statement.in_place:
                continue
            if not isinstance(results, (tuple, list)):
                values[statement.results[0]] = results
                continue
        elif isinstance(statement, Branch):
            results = _run_branch(adapter, statement, values)
        else:
            results = _run_loop(adapter, statement, values)
        if len(results) != len(statement.results):
            raise ValueError(f"expected {len(statement.results)} results, got {len(results)}")
        values.update(zip(statement.results, results))


def _run_block(adapter: Adapter, block: Block, values: Values) -> Tensors:
    run_statements(adapter, block.statements, values)
    return [values[name] for name in block.yields]


def _run_branch(adapter: Adapter, branch: Branch, values: Values) -> Tensors:
    return adapter.branch(
        values[branch.condition],
        lambda: _run_block(adapter, branch.then, values),
        lambda: _run_block(adapter, branch.otherwise, values),
    )


def _run_loop(adapter: Adapter, loop: Loop, values: Values) -> Tensors:
    conditions = [] if loop.condition is None else [loop.condition]

    def body(counter: Tensor, state: Tensors) -> Tensors:
        values[loop.counter] = counter
        values.update(zip(loop.carried, state[len(conditions) :]))
        return _run_block(adapter, loop.body, values)

    state = [values[name] for name in conditions + loop.initial]
    return adapter.loop(loop.trips, bool(conditions), state, body)[len(conditions) :]
