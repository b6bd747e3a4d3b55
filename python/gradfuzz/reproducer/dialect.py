"""How one framework is spelt in a reproducer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Sequence

from ..case import Block, Branch, Call, Case, Given, Loop, Query, Statement, free_names, names_used
from ..op_table import OpTable
from ..regions import Autocast, Vmap, regions
from ..source import indented, literal, unpacking, variable, variables


def _assignment(targets: list[str], values: list[str]) -> list[str]:
    return [f"{', '.join(targets)} = {variables(values)}"] if targets else []


def _unpacked(results: list[str], call: str) -> str:
    return f"{unpacking(results)} = {call}" if results else call


def batched_lines(batch: list[Query], first: list[str]) -> list[str]:
    """Asks all queries of a batch at once, given the lines that ask the first."""
    results = ", ".join(f"[{variables(row.results)}]" for row in batch)
    rows = ", ".join(f"[{variables(row.directions)}]" for row in batch)
    return [
        "",
        f"def query({variables(batch[0].directions)}):",
        *indented([*first, f"return [{variables(batch[0].results)}]"]),
        "",
        f"{results} = batched(query, {rows})",
    ]


class Dialect(ABC):
    """Writes control flow and queries as interpreter.py runs them."""

    imports: dict[str, str]
    """For each module that the script may name, the line that imports it."""
    setup: list[str]
    device = "cpu"
    styles: Sequence[str] = ()
    traces = ""
    """The name of a dictionary that keeps traced functions for later queries, as a worker does."""

    def __init__(self, table: OpTable, calls: object) -> None:
        self.table = table
        self.calls = calls

    @abstractmethod
    def tensor(self, given: Given) -> str: ...

    @abstractmethod
    def dtype(self, name: str) -> str: ...

    @abstractmethod
    def counters(self, trips: int) -> str: ...

    @abstractmethod
    def elements(self, tensor: str) -> str:
        """An expression for a flat list of floats."""

    def namespace(self) -> dict[str, object]:
        """What a program's source may name."""
        return {**self.table.namespace, **vars(self.calls)}

    def has(self, function: str) -> bool:
        return hasattr(self.calls, function)

    def compiled(self, function: str, examples: list[str]) -> str:
        """An expression for the compiled function, if `calls` has `compiled`."""
        return f"compiled({', '.join([function, *map(variable, examples)])})"

    def statements(self, statements: list[Statement], nested: bool = False) -> list[str]:
        lines = []
        for statement in regions(statements):
            if isinstance(statement, Call):
                lines.append(self._call(statement))
            elif isinstance(statement, Autocast):
                lines.append(f"with autocast({literal(self.device)}, {literal(statement.dtype)}):")
                lines += indented(self.statements(statement.statements, nested=True))
            elif isinstance(statement, Vmap):
                vmap = "per_sample" if "per-sample" in self.styles else "vmap"
                call = f"{vmap}(row, {literal(statement.axes)})({variables(statement.arguments)})"
                lines += self._function("row", statement.parameters, statement.body)
                lines.append(_unpacked(statement.body.yields, call))
            elif not nested and self.has("traced"):
                block = Block([statement], statement.results)
                free = free_names(block)
                lines += self._function("control", free, block)
                traced = "traced(control)"
                if self.traces:
                    lines.append(f"control = {self.traces}.setdefault(control.__code__, {traced})")
                    traced = "control"
                lines.append(_unpacked(block.yields, f"{traced}({variables(free)})"))
            elif isinstance(statement, Branch):
                lines += self._branch(statement)
            else:
                lines += self._loop(statement)
        return lines

    def _call(self, call: Call) -> str:
        source = self.table.render(call)
        if call.in_place:
            return source
        targets = unpacking if call.gives_sequence else variables
        return f"{targets(call.results)} = {source}"

    def _block(self, block: Block, targets: list[str]) -> list[str]:
        return self.statements(block.statements, nested=True) + _assignment(targets, block.yields)

    def _function(self, name: str, parameters: list[str], block: Block) -> list[str]:
        body = [
            *self.statements(block.statements, nested=True),
            f"return [{variables(block.yields)}]",
        ]
        return [f"def {name}({variables(parameters)}):", *indented(body)]

    def _branch(self, branch: Branch) -> list[str]:
        condition = variable(branch.condition)
        if self.has("branch"):
            return [
                *self._function("then", [], branch.then),
                *self._function("otherwise", [], branch.otherwise),
                _unpacked(branch.results, f"branch({condition}, then, otherwise)"),
            ]
        results = [variable(name) for name in branch.results]
        otherwise = self._block(branch.otherwise, results)
        lines = [f"if {condition}:", *indented(self._block(branch.then, results) or ["pass"])]
        return [*lines, "else:", *indented(otherwise)] if otherwise else lines

    def _region(self, loop: Loop) -> tuple[list[str], str]:
        """The definition of a checkpointed body, and the expression that runs one trip."""
        arguments = [loop.counter, *loop.carried]
        arguments += free_names(loop.body, arguments)
        name = f"region_{variable(loop.counter)}"
        call = f"checkpoint({name}, {variables(arguments)})"
        return self._function(name, arguments, loop.body), call

    def _loop(self, loop: Loop) -> list[str]:
        helper = "for_loop" if loop.condition is None else "while_loop"
        if not self.has(helper):
            return self._python_loop(loop)
        parameters = [loop.counter, *loop.carried]
        if loop.checkpointed:
            region, trip = self._region(loop)
            lines = [*region, f"def body({variables(parameters)}):", f"    return {trip}"]
        else:
            lines = self._function("body", parameters, loop.body)
        condition = "" if loop.condition is None else f"{variable(loop.condition)}, "
        call = f"{helper}({literal(loop.trips)}, body, {condition}[{variables(loop.initial)}])"
        return [*lines, _unpacked(loop.results, call)]

    def _python_loop(self, loop: Loop) -> list[str]:
        state = [variable(name) for name in loop.carried]
        initial = loop.initial
        region: list[str] = []
        body = []
        if loop.condition is not None:
            state.insert(0, f"go_on_{variable(loop.counter)}")
            initial = [loop.condition, *initial]
            body = [f"if not {state[0]}:", "    break"]
        if loop.checkpointed:
            region, trip = self._region(loop)
            body.append(_unpacked(loop.carried, trip))
        else:
            body += self._block(loop.body, state)
        if loop.checkpointed or loop.counter in names_used(loop.body):
            head = f"for {variable(loop.counter)} in {self.counters(loop.trips)}:"
        else:
            head = f"for _ in range({literal(loop.trips)}):"
        return [
            *region,
            *_assignment(state, initial),
            head,
            *indented(body or ["pass"]),
            *_assignment([variable(name) for name in loop.results], loop.carried),
        ]

    def is_transform(self, query: Query) -> bool:
        """Whether the query runs the program for itself."""
        return query.kind == "jvp" or (query.kind == "grad" and self.has("vjp"))

    def query(self, case: Case, query: Query, recording: str) -> list[str]:
        """`recording` is the line that runs the program and names what it returns."""
        batch = case.batch_of(query)
        if not batch:
            return self._lone_query(case, query, recording)
        if query != batch[0]:
            return []
        lines = self._lone_query(case, query._replace(keep_graph=batch[-1].keep_graph), recording)
        return batched_lines(batch, lines)

    def _lone_query(self, case: Case, query: Query, recording: str) -> list[str]:
        of, wrt, directions = variables(query.of), variables(query.wrt), variables(query.directions)
        if query.kind == "update":
            return [f"update({wrt}, {directions})"]
        results = unpacking(query.results)
        if self.is_transform(query):
            inner = case.inner_queries(query, self.calls)
            asked = {name for other in inner for name in other.results}
            is_used = set(query.of) - asked or not all(map(self.is_transform, inner))
            body = [recording] if is_used else []
            for other in inner:
                body += self._lone_query(case, other, recording)
            call = "jvp(function, [{}], tangents=[{}])"
            if query.kind == "grad":
                call = "vjp(function, [{}], cotangents=[{}])"
            return [
                "",
                f"def function({wrt}):",
                *indented([*body, f"return [{of}]"]),
                "",
                f"{results} = {call.format(wrt, directions)}",
            ]
        function = "grad" if query.kind == "grad" else "backward"
        options = (
            ", keep_graph=True" * query.keep_graph + ", create_graph=True" * query.create_graph
        )
        return [f"{results} = {function}([{of}], [{wrt}], cotangents=[{directions}]{options})"]
