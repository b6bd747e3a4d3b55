"""Answers queries on an engine that records a graph as it runs."""

from __future__ import annotations

from typing import Callable, Protocol, Sequence

from .adapter import Adapter, Tensor, Tensors
from .case import Case, Query
from .interpreter import Values, run_statements
from .reply import Reply


class Autodiff(Protocol):
    """One function for each kind of query. None stands for no gradient, as argument or result.

    An engine keeps these in a module, from which its reproducers copy them.
    """

    def grad(
        self,
        outputs: Tensors,
        inputs: Tensors,
        cotangents: Tensors,
        keep_graph: bool = False,
        create_graph: bool = False,
    ) -> Tensors: ...

    def backward(
        self,
        outputs: Tensors,
        inputs: Tensors,
        cotangents: Tensors,
        keep_graph: bool = False,
        create_graph: bool = False,
    ) -> Tensors: ...

    def jvp(
        self, function: Callable[..., Tensors], primals: Tensors, tangents: Tensors
    ) -> Tensors: ...

    def update(self, target: Tensor, delta: Tensor) -> None: ...


class EagerAdapter(Adapter):
    autodiff: Autodiff

    def release(self, leaves: Sequence[Tensor]) -> None:
        """Called after a case that accumulated gradients, with its differentiated tensors."""

    def run(self, case: Case) -> Reply:
        reply = Reply()
        givens = case.inputs + case.seeds
        try:
            values: Values = {given.name: self.make(given) for given in givens}
            run_statements(self, case.statements, values)
            reply.set_outputs([self.read(values[name]) for name in case.outputs])
            if self._answer_queries(case, values, reply):
                reply.set_given([self.read(values[given.name]) for given in givens])
            if any(query.kind == "backward" for query in case.queries):
                self.release([values[given.name] for given in givens if given.differentiated])
        except Exception as error:
            reply.fail_program(self.classify(error))
        return reply

    def _answer_queries(self, case: Case, values: Values, reply: Reply) -> bool:
        try:
            for query in case.queries:
                results = self._ask(case, query, values)
                reply.add_answer([None if item is None else self.read(item) for item in results])
        except Exception as error:
            reply.fail_query(self.classify(error))
            return False
        return True

    def _ask(self, case: Case, query: Query, values: Values) -> Tensors:
        wrt = [values[name] for name in query.wrt]
        seeds = [values[name] for name in query.seeds]
        if query.kind == "update":
            self.autodiff.update(wrt[0], seeds[0])
            return []
        if query.kind == "jvp":
            results = self.autodiff.jvp(self._as_function(case, query, values), wrt, seeds)
        else:
            reverse = self.autodiff.grad if query.kind == "grad" else self.autodiff.backward
            of = [values[name] for name in query.of]
            results = reverse(of, wrt, seeds, query.keep_graph, query.create_graph)
        values.update(zip(query.results, results))
        return results

    def _as_function(self, case: Case, query: Query, values: Values) -> Callable[..., Tensors]:
        """Forward mode needs the tangents from the start, so it records the program anew."""

        def function(*primals: Tensor) -> Tensors:
            again = dict(values)
            again.update(zip(query.wrt, primals))
            run_statements(self, case.statements, again)
            for inner in case.inner_queries(query):
                self._ask(case, inner, again)
            return [again[name] for name in query.of]

        return function
