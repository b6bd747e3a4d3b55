"""How one framework is spelt in a reproducer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from types import ModuleType

from ..case import Block, Branch, Call, Case, Given, Loop, Query, Statement, names_used
from ..op_table import OpTable
from ..source import indented, literal, unpacking, variable, variables

# These give a sequence, even where it holds one tensor.
_SEVERAL_RESULTS = ("split", "unbind")


def _assignment(targets: list[str], values: list[str]) -> list[str]:
    return [f"{', '.join(targets)} = {variables(values)}"] if targets else []


class Dialect(ABC):
    """Control flow and queries are written as Adapter and EagerAdapter run them.

    An engine that overrides how it runs one overrides the method here that writes it.
    """

    table: OpTable
    helpers: ModuleType
    """Functions that the script may call: those of eager.Autodiff, and `elements(tensor)`."""
    imports: dict[str, str]
    """For each module that the script may name, the line that imports it."""
    setup: list[str]
    found_on: str
    label: str
    """An expression for the name and version of the framework that runs the script."""

    @abstractmethod
    def tensor(self, given: Given) -> str: ...

    @abstractmethod
    def dtype(self, name: str) -> str: ...

    @abstractmethod
    def counters(self, trips: int) -> str: ...

    def statements(self, statements: list[Statement]) -> list[str]:
        lines = []
        for statement in statements:
            if isinstance(statement, Call):
                lines.append(self.call(statement))
            elif isinstance(statement, Branch):
                lines += self.branch(statement)
            else:
                lines += self.loop(statement)
        return lines

    def call(self, call: Call) -> str:
        source = self.table.render(call)
        if call.in_place:
            return source
        targets = unpacking if call.op in _SEVERAL_RESULTS else variables
        return f"{targets(call.results)} = {source}"

    def branch(self, branch: Branch) -> list[str]:
        results = [variable(name) for name in branch.results]
        then = self._block(branch.then, results) or ["pass"]
        otherwise = self._block(branch.otherwise, results)
        lines = [f"if {variable(branch.condition)}:", *indented(then)]
        return [*lines, "else:", *indented(otherwise)] if otherwise else lines

    def loop(self, loop: Loop) -> list[str]:
        state = [variable(name) for name in loop.carried]
        initial = loop.initial
        body = []
        if loop.condition is not None:
            state.insert(0, f"go_on_{variable(loop.counter)}")
            initial = [loop.condition, *initial]
            body = [f"if not {state[0]}:", "    break"]
        body += self._block(loop.body, state)
        if loop.counter in names_used(loop.body):
            head = f"for {variable(loop.counter)} in {self.counters(loop.trips)}:"
        else:
            head = f"for _ in range({literal(loop.trips)}):"
        return [
            *_assignment(state, initial),
            head,
            *indented(body or ["pass"]),
            *_assignment([variable(name) for name in loop.results], loop.carried),
        ]

    def _block(self, block: Block, targets: list[str]) -> list[str]:
        return self.statements(block.statements) + _assignment(targets, block.yields)

    def query(self, case: Case, query: Query, recording: str) -> list[str]:
        """`recording` is the line that runs the program and names what it returns."""
        of, wrt, seeds = variables(query.of), variables(query.wrt), variables(query.seeds)
        if query.kind == "update":
            return [f"update({wrt}, {seeds})"]
        results = unpacking(query.results)
        if query.kind == "jvp":
            body = [recording]
            for inner in case.inner_queries(query):
                body += self.query(case, inner, recording)
            return [
                "",
                f"def function({wrt}):",
                *indented([*body, f"return [{of}]"]),
                "",
                f"{results} = jvp(function, [{wrt}], tangents=[{seeds}])",
            ]
        function = "grad" if query.kind == "grad" else "backward"
        options = (
            ", keep_graph=True" * query.keep_graph + ", create_graph=True" * query.create_graph
        )
        return [f"{results} = {function}([{of}], [{wrt}], cotangents=[{seeds}]{options})"]
