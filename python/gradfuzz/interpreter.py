"""Runs a case's statements and queries with any adapter's ops and `calls`."""

from __future__ import annotations

from typing import Dict, Optional

from .adapter import Adapter, Function, Tensor, Tensors
from .case import Block, Branch, Call, Case, Loop, Query, Statement, free_names
from .regions import Autocast, Vmap, regions

Values = Dict[Optional[str], Tensor]
"""Tensors by name. A case defines no name twice, so one table serves all its blocks."""


def seed_for(adapter: Adapter, case: Case) -> None:
    """Comes before each run of the program, so that all of them draw the same."""
    if case.random_seed is not None:
        adapter.calls.seed(case.random_seed)


def run_statements(
    adapter: Adapter, statements: list[Statement], values: Values, nested: bool = False
) -> None:
    apply = adapter.table.apply
    for statement in regions(statements):
        if isinstance(statement, Call):
            # None, which names an absent operand, is in no table.
            results = apply(statement, list(map(values.get, statement.operands)))
            if statement.in_place:
                continue
            if not isinstance(results, (tuple, list)):
                values[statement.results[0]] = results
                continue
        elif isinstance(statement, Autocast):
            with adapter.calls.autocast(adapter.device, statement.dtype):
                run_statements(adapter, statement.statements, values, nested)
            continue
        elif isinstance(statement, Vmap):
            values.update(zip(statement.body.yields, _run_vmap(adapter, statement, values)))
            continue
        elif not nested and hasattr(adapter.calls, "traced"):
            results = _run_traced(adapter, statement, values)
        elif isinstance(statement, Branch):
            results = _run_branch(adapter, statement, values)
        else:
            results = _run_loop(adapter, statement, values)
        if len(results) != len(statement.results):
            raise ValueError(f"expected {len(statement.results)} results, got {len(results)}")
        values.update(zip(statement.results, results))


def _as_function(
    adapter: Adapter, block: Block, parameters: list[str], outside: Values | None
) -> Function:
    """With no `outside`, it sees only its arguments, and can run again at any later time."""

    def function(*arguments: Tensor) -> Tensors:
        values = {} if outside is None else outside
        values.update(zip(parameters, arguments))
        run_statements(adapter, block.statements, values, nested=True)
        return [values[name] for name in block.yields]

    return function


def _run_vmap(adapter: Adapter, region: Vmap, values: Values) -> Tensors:
    function = _as_function(adapter, region.body, region.parameters, None)
    vmap = adapter.calls.per_sample if "per-sample" in adapter.case_styles else adapter.calls.vmap
    return list(vmap(function, region.axes)(*[values[name] for name in region.arguments]))


def _run_traced(adapter: Adapter, statement: Branch | Loop, values: Values) -> Tensors:
    """As a function of its own, so that the next query or value set need not trace it again."""
    block = Block([statement], statement.results)
    free = free_names(block)
    function = adapter.recent.get(
        repr(statement), lambda: adapter.calls.traced(_as_function(adapter, block, free, None))
    )
    return list(function(*[values[name] for name in free]))


def _run_branch(adapter: Adapter, branch: Branch, values: Values) -> Tensors:
    then = _as_function(adapter, branch.then, [], values)
    otherwise = _as_function(adapter, branch.otherwise, [], values)
    condition = values[branch.condition]
    if hasattr(adapter.calls, "branch"):
        return list(adapter.calls.branch(condition, then, otherwise))
    return then() if condition else otherwise()


def _body_of(adapter: Adapter, loop: Loop, values: Values) -> Function:
    parameters = [loop.counter, *loop.carried]
    if not loop.checkpointed:
        return _as_function(adapter, loop.body, parameters, values)
    free = free_names(loop.body, parameters)
    region = _as_function(adapter, loop.body, parameters + free, None)
    closed = [values[name] for name in free]
    return lambda *arguments: list(adapter.calls.checkpoint(region, *arguments, *closed))


def _run_loop(adapter: Adapter, loop: Loop, values: Values) -> Tensors:
    body = _body_of(adapter, loop, values)
    carried = [values[name] for name in loop.initial]
    if loop.condition is None:
        if hasattr(adapter.calls, "for_loop"):
            return list(adapter.calls.for_loop(loop.trips, body, carried))
        for counter in adapter.counters(loop.trips):
            carried = body(counter, *carried)
        return carried
    go_on = values[loop.condition]
    if hasattr(adapter.calls, "while_loop"):
        return list(adapter.calls.while_loop(loop.trips, body, go_on, carried))
    for counter in adapter.counters(loop.trips):
        if not go_on:
            break
        go_on, *carried = body(counter, *carried)
    return carried


def ask(adapter: Adapter, case: Case, query: Query, values: Values) -> Tensors:
    """Adds the results to `values`. None stands for no gradient, as argument or result."""
    batch = case.batch_of(query)
    if not batch:
        return _ask_alone(adapter, case, query, values)
    if query == batch[0]:

        def function(*directions: Tensor) -> Tensors:
            row = dict(values)
            row.update(zip(query.directions, directions))
            return _ask_alone(adapter, case, query._replace(keep_graph=batch[-1].keep_graph), row)

        rows = [[values[name] for name in row.directions] for row in batch]
        for row, results in zip(batch, adapter.calls.batched(function, *rows)):
            values.update(zip(row.results, results))
    return [values[name] for name in query.results]


def _ask_alone(adapter: Adapter, case: Case, query: Query, values: Values) -> Tensors:
    calls = adapter.calls
    wrt = [values[name] for name in query.wrt]
    directions = [values[name] for name in query.directions]
    if query.kind == "update":
        calls.update(wrt[0], directions[0])
        return []
    if query.kind == "jvp":
        results = calls.jvp(_program_as_function(adapter, case, query, values), wrt, directions)
    elif hasattr(calls, "vjp"):
        results = calls.vjp(_program_as_function(adapter, case, query, values), wrt, directions)
    else:
        reverse = calls.grad if query.kind == "grad" else calls.backward
        of = [values[name] for name in query.of]
        results = reverse(of, wrt, directions, query.keep_graph, query.create_graph)
    values.update(zip(query.results, results))
    return list(results)


def _program_as_function(adapter: Adapter, case: Case, query: Query, values: Values) -> Function:
    """A transform needs to see the inputs from the start, so it runs the program anew."""

    def function(*primals: Tensor) -> Tensors:
        again = dict(values)
        again.update(zip(query.wrt, primals))
        seed_for(adapter, case)
        run_statements(adapter, case.statements, again)
        for inner in case.inner_queries(query, adapter.calls):
            _ask_alone(adapter, case, inner, again)
        return [again[name] for name in query.of]

    return function
