"""Asks one query through the functions of an adapter's `calls`."""

from __future__ import annotations

from .adapter import Adapter, Function, Tensor, Tensors
from .case import Case, Query
from .interpreter import Values, run_statements


def ask(adapter: Adapter, case: Case, query: Query, values: Values) -> Tensors:
    """Adds the results to `values`. None stands for no gradient, as argument or result."""
    calls = adapter.calls
    wrt = [values[name] for name in query.wrt]
    seeds = [values[name] for name in query.seeds]
    if query.kind == "update":
        calls.update(wrt[0], seeds[0])
        return []
    if query.kind == "jvp":
        results = calls.jvp(_as_function(adapter, case, query, values), wrt, seeds)
    elif hasattr(calls, "vjp"):
        results = calls.vjp(_as_function(adapter, case, query, values), wrt, seeds)
    else:
        reverse = calls.grad if query.kind == "grad" else calls.backward
        of = [values[name] for name in query.of]
        results = reverse(of, wrt, seeds, query.keep_graph, query.create_graph)
    values.update(zip(query.results, results))
    return list(results)


def _as_function(adapter: Adapter, case: Case, query: Query, values: Values) -> Function:
    """A transform needs to see the inputs from the start, so it runs the program anew."""

    def function(*primals: Tensor) -> Tensors:
        again = dict(values)
        again.update(zip(query.wrt, primals))
        run_statements(adapter, case.statements, again)
        for inner in case.inner_queries(query):
            ask(adapter, case, inner, again)
        return [again[name] for name in query.of]

    return function
