"""The lines of a snippet that make the tensors, run the program and ask the queries."""

from __future__ import annotations

import ast
import itertools

from ..case import Case, Query
from ..folding import Source
from ..reproducer.dialect import Dialect, batched_lines
from ..source import indented, literal, variable
from ..staged import StagedAdapter
from .idiom import Idiom
from .names import names_read


def _variables(names: list[str]) -> list[str]:
    return [variable(name) for name in names]


def _directions(queries: list[Query]) -> list[str]:
    return [name for query in queries for name in query.directions]


def _sole_call(lines: list[str], parameters: list[str], results: list[str]) -> str | None:
    """The function that the lines only pass the parameters to, if that is all they do."""
    source = Source("\n".join(lines))
    if len(source.tree.body) != 1 or not isinstance(source.tree.body[0], ast.Assign):
        return None
    target, call = source.tree.body[0].targets[0], source.tree.body[0].value
    if source.text(target) != ", ".join(results) or not isinstance(call, ast.Call):
        return None
    function = source.text(call.func)
    is_plain = source.text(call) == f"{function}({', '.join(parameters)})"
    return function if is_plain and not names_read([function]) & set(parameters) else None


class Body:
    def __init__(self, idiom: Idiom, dialect: Dialect, case: Case, subject: str | None) -> None:
        self._idiom = idiom
        self._dialect = dialect
        self._case = case
        self._subject = subject
        self._givens = {given.name: given for given in case.givens}
        self._program = dialect.statements(case.statements)
        seed = case.random_seed
        self._seeding = [] if seed is None else [f"seed({literal(seed)})"]
        self._made = {name for statement in case.statements for name in statement.results}
        self._is_staged = isinstance(idiom.adapter, StagedAdapter)
        self._outermost: list[str] = []
        self._function_names = (f"{'d' * order}f" for order in itertools.count())
        self._queries = self._asked()
        last = self._queries[-1].results if self._queries else []
        self.shown = _variables([subject] if subject else last or case.outputs)

    def _asked(self) -> list[Query]:
        queries = self._case.queries
        if self._subject is None or self._subject in self._givens:
            return queries
        if self._is_staged and self._idiom.cautious:
            return queries
        # What comes after the subject may be refused, and rightly.
        ends = [end for end, query in enumerate(queries, 1) if self._subject in query.results]
        if not ends:
            return []
        batch = self._case.batch_of(queries[ends[0] - 1])
        return queries[: queries.index(batch[-1]) + 1 if batch else ends[0]]

    def _says_nothing(self, query: Query) -> bool:
        """Whether its cotangent is the one that the framework takes by itself."""
        if query.kind in ("jvp", "update") or len(query.of) > 1 or self._idiom.cautious:
            return False
        given = self._givens.get(query.directions[0])
        if given is None or self._case.batch_of(query):
            return False
        is_plain = given.layout == "contiguous" and not given.differentiated
        is_ones = set(given.array.elements()) == {1}
        return is_plain and is_ones and self._idiom.implies_ones(given.array.shape)

    def _spelt(self, query: Query) -> Query:
        is_last = query.results == self._queries[-1].results
        return query._replace(
            of=_variables(query.of),
            wrt=_variables(query.wrt),
            directions=[] if self._says_nothing(query) else _variables(query.directions),
            results=_variables(query.results),
            keep_graph=query.keep_graph and (self._idiom.cautious or not is_last),
        )

    def _function(
        self,
        parameters: list[str],
        lines: list[str],
        results: list[str],
        scope: set[str],
        name: str = "",
    ) -> tuple[list[str], str]:
        """The lines that must come before its use, and an expression for it.

        `scope` has the names that stand for other tensors here than at the top of the snippet.
        """
        sole = _sole_call(lines, parameters, results)
        if sole:
            return [], sole
        name = name or next(self._function_names)
        returned = ", ".join(results)
        if lines and lines[-1].startswith(f"{returned} = "):
            lines = [*lines[:-1], "return " + lines[-1].partition(" = ")[2]]
        else:
            lines = [*lines, f"return {returned}"]
        definition = [f"def {name}({', '.join(parameters)}):", *indented(lines)]
        free = names_read(definition) - set(parameters)
        if free & scope:
            return definition, name
        self._outermost += [*definition, ""]
        return [], name

    def _query(self, query: Query, scope: set[str]) -> list[str]:
        batch = self._case.batch_of(query)
        if not batch:
            return self._lone_query(query, scope)
        return batched_lines(batch, self._lone_query(query, scope)) if query == batch[0] else []

    def _lone_query(self, query: Query, scope: set[str]) -> list[str]:
        spelt = self._spelt(query)
        if not self._dialect.is_transform(query):
            return self._idiom.recorded(spelt)
        inner_scope = scope | set(spelt.wrt)
        inner = self._case.inner_queries(query, self._dialect.calls)
        lines = self._steps(inner, query.of, inner_scope)
        block = self._idiom.block(spelt, lines)
        if block is not None:
            return block
        before, function = self._function(spelt.wrt, lines, spelt.of, scope)
        return [*before, *self._idiom.transform(spelt, function)]

    def _recording(self, needed: set[str]) -> list[str]:
        if self._is_staged or not self._idiom.compiler:
            return self._program
        case = self._case
        outputs = [name for name in case.outputs if name in self._made]
        is_cautious = self._idiom.cautious or not needed
        results = _variables([*dict.fromkeys(outputs if is_cautious else sorted(needed))])
        return self._compiled(_variables([given.name for given in case.inputs]), results, None)

    def _compiled(
        self, parameters: list[str], results: list[str], lines: list[str] | None
    ) -> list[str]:
        _, function = self._function(parameters, lines or self._program, results, set(), "run")
        call = f"{self._idiom.compiler.format(function)}({', '.join(parameters)})"
        return [f"{', '.join(results)} = {call}" if results else call]

    def _steps(self, queries: list[Query], wanted: list[str], scope: set[str]) -> list[str]:
        """Lines that ask these queries, and that run the program first if it is needed."""
        recorded = [query for query in queries if not self._dialect.is_transform(query)]
        named = [name for query in recorded for name in query.of + query.wrt]
        needed = self._made & {*wanted, *named, *_directions(queries)}
        lines = [*self._seeding, *self._recording(needed)] if needed or not queries else []
        return [*lines, *(line for query in queries for line in self._query(query, scope))]

    def _outermost_queries(self, wanted: list[str]) -> list[Query]:
        """A query that a transform asks again for itself need not be asked before it too."""
        transforms = [query for query in self._queries if self._dialect.is_transform(query)]
        repeated = {name for query in transforms for name in query.of}
        others = [query for query in self._queries if query not in transforms]
        used = {
            *wanted,
            *_directions(self._queries),
            *(name for query in others for name in query.of),
        }
        return [
            query
            for query in self._queries
            if used.intersection(query.results) or not repeated.intersection(query.results)
        ]

    def lines(self) -> list[str]:
        idiom, case = self._idiom, self._case
        wanted = [name for name in [*self._givens, *self._made] if variable(name) in self.shown]
        results = self.shown
        if self._is_staged and idiom.cautious:
            # What a compiler does depends on all that is asked for.
            wanted += case.outputs + [name for query in case.queries for name in query.results]
            results = [*dict.fromkeys(self.shown + _variables(wanted))]
        is_compiled = self._is_staged and bool(idiom.compiler)
        scope = set(_variables([*self._givens])) if is_compiled else set()
        lines = self._steps(self._outermost_queries(wanted), wanted, scope)
        read = names_read([*self._outermost, *lines, *results])
        named = [given._replace(name=variable(given.name)) for given in case.givens]
        givens = [given for given in named if given.name in read]
        if {query.kind for query in case.queries} == {"jvp"} and not idiom.cautious:
            givens = [given._replace(differentiated=False) for given in givens]
        if is_compiled:
            lines = self._compiled([given.name for given in givens], results, lines)
        functions = ["", *self._outermost] if self._outermost else []
        return idiom.run(givens, [*functions, *lines], results)
