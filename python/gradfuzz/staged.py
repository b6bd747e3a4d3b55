"""Runs a case as one function of its inputs and directions, which the engine compiles whole."""

from __future__ import annotations

from typing import Callable

from .adapter import Adapter, Function, Tensor, Tensors
from .case import Case
from .interpreter import Values, ask, run_statements
from .reply import Reply


def answers(adapter: Adapter, case: Case) -> Function:
    """Takes the inputs and directions, and gives the outputs and then all queries' results."""
    givens = case.givens

    def function(*tensors: Tensor) -> Tensors:
        values: Values = {given.name: tensor for given, tensor in zip(givens, tensors)}
        if hasattr(adapter.calls, "leaves"):
            adapter.calls.leaves(*[values[given.name] for given in givens if given.differentiated])
        run_statements(adapter, case.statements, values)
        found = [values[name] for name in case.outputs]
        for query in case.queries:
            found += ask(adapter, case, query, values)
        return found

    return function


def probe_by(trace: Callable[[Function, Tensors], object], adapter: Adapter, case: Case) -> Reply:
    """`trace` does as little as it takes to raise what a run would about missing support."""
    reply = Reply()
    try:
        trace(answers(adapter, case), [adapter.make(given) for given in case.givens])
    except Exception as error:
        reply.fail_program(adapter.classify(error))
    return reply


class StagedAdapter(Adapter):
    """Its `calls` has `compiled`. It cannot tell which query an exception came from."""

    compiles = True

    def run(self, case: Case) -> Reply:
        reply = Reply()
        try:
            tensors = [self.make(given) for given in case.givens]
            function = self.recent.get(
                case.structure, lambda: self.calls.compiled(answers(self, case), *tensors)
            )
            found = iter(function(*tensors))
            reply.set_outputs([self.read(next(found)) for _ in case.outputs])
            for query in case.queries:
                results = [next(found) for _ in query.results]
                reply.add_answer([None if item is None else self.read(item) for item in results])
            reply.set_given([self.read(tensor) for tensor in tensors])
        except Exception as error:
            reply.fail_program(self.classify(error))
        return reply
