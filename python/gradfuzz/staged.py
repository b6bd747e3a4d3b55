"""Runs a case as one function of its inputs and seeds, which the engine may compile as a whole."""

from __future__ import annotations

from typing import Callable

from .adapter import Adapter, Function, Tensor, Tensors
from .case import Case
from .interpreter import Values, run_statements
from .queries import ask
from .reply import Reply


class Recent:
    """What was compiled for the last few programs. Value sets of one program come in a row."""

    def __init__(self, size: int = 4) -> None:
        self._size = size
        self._functions: dict[bytes, Function] = {}

    def get(self, case: Case, compile_it: Callable[[], Function]) -> Function:
        function = self._functions.pop(case.structure, None) or compile_it()
        self._functions[case.structure] = function
        if len(self._functions) > self._size:
            del self._functions[next(iter(self._functions))]
        return function


class StagedAdapter(Adapter):
    def __init__(self) -> None:
        self._recent = Recent()

    def answers(self, case: Case) -> Function:
        """Gives the outputs, and then the results of all queries."""
        givens = case.inputs + case.seeds

        def function(*tensors: Tensor) -> Tensors:
            values: Values = {given.name: tensor for given, tensor in zip(givens, tensors)}
            if hasattr(self.calls, "leaves"):
                self.calls.leaves(*[values[given.name] for given in givens if given.differentiated])
            run_statements(self, case.statements, values)
            found = [values[name] for name in case.outputs]
            for query in case.queries:
                found += ask(self, case, query, values)
            return found

        return function

    def run(self, case: Case) -> Reply:
        reply = Reply()
        try:
            tensors = [self.make(given) for given in case.inputs + case.seeds]
            function = self.answers(case)
            if hasattr(self.calls, "compiled"):
                function = self._recent.get(case, lambda: self.calls.compiled(function, *tensors))
            found = iter(function(*tensors))
            reply.set_outputs([self.read(next(found)) for _ in case.outputs])
            for query in case.queries:
                results = [next(found) for _ in query.results]
                reply.add_answer([None if item is None else self.read(item) for item in results])
            reply.set_given([self.read(tensor) for tensor in tensors])
        except Exception as error:
            reply.fail_program(self.classify(error))
        return reply

    def trace(self, function: Function, tensors: Tensors) -> None:
        """Does as little as it takes to raise what a run would about missing support."""
        function(*tensors)

    def probe(self, case: Case) -> Reply:
        reply = Reply()
        try:
            self.trace(self.answers(case), [self.make(given) for given in case.inputs + case.seeds])
        except Exception as error:
            reply.fail_program(self.classify(error))
        return reply
