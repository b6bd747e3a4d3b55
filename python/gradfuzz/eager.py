"""Runs a case step by step, reading each answer as it comes."""

from __future__ import annotations

from typing import Sequence

from .adapter import Adapter, Tensor
from .case import Case
from .interpreter import Values, ask, run_statements, seed_for
from .reply import Reply


class EagerAdapter(Adapter):
    def record(self, case: Case, values: Values) -> None:
        """Runs the program, and adds to `values` at least the outputs."""
        run_statements(self, case.statements, values)

    def release(self, leaves: Sequence[Tensor]) -> None:
        """Called after a case that accumulated gradients, with its differentiated tensors."""

    def run(self, case: Case) -> Reply:
        reply = Reply()
        givens = case.givens
        try:
            values: Values = {given.name: self.make(given) for given in givens}
            seed_for(self, case)
            self.record(case, values)
            reply.set_outputs([self.read(values[name]) for name in case.outputs])
            if self._answer_queries(case, values, reply):
                reply.set_given([self.read(values[given.name]) for given in givens])
            if any(query.kind == "backward" for query in case.queries):
                self.release([values[given.name] for given in givens if given.differentiated])
        except Exception as error:
            reply.fail_program(self.classify(error), may_refuse=self.compiles)
        return reply

    def _answer_queries(self, case: Case, values: Values, reply: Reply) -> bool:
        try:
            for query in case.queries:
                results = ask(self, case, query, values)
                reply.add_answer([None if item is None else self.read(item) for item in results])
        except Exception as error:
            reply.fail_query(self.classify(error))
            return False
        return True
