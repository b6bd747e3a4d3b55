"""Lays out a reproducer: the case first, then the check, then the helpers that they call."""

from __future__ import annotations

import math
import textwrap

from ..adapter import Adapter
from ..case import Case, Given
from ..source import WIDTH, indented, literal, prose, unpacking, variable, variables, wrapped
from ..staged import StagedAdapter
from . import recipes, runtime
from .claim import Claim, Derivation, Difference
from .dialect import Dialect
from .linker import link
from .preloads import preload_lines
from .program import Program, bind, compiled_call, function, names_of


def _definitions(dialect: Dialect, givens: list[Given]) -> list[str]:
    lines = (f"{variable(given.name)} = {dialect.tensor(given)}" for given in givens)
    return [part for line in lines for part in wrapped(line)]


class _Script:
    def __init__(self, adapter: Adapter, dialect: Dialect, case: Case, claim: Claim) -> None:
        self._adapter = adapter
        self._dialect = dialect
        self._case = case
        self._claim = claim
        self._program = Program("program", case)
        self._inputs = _definitions(dialect, case.inputs)
        self.parts: list[str] = []

        derivation = claim.derivation if claim.check == "element" else None
        # Differences are taken in float64, whatever the type of the case.
        if "f64" not in adapter.dtypes:
            derivation = None
        if derivation and case.inputs:
            # Two functions need them.
            names = names_of(case.inputs)
            self._define("inputs()", [*self._inputs, f"return {variables(names)}"])
            self._inputs = [bind(names, "inputs()")]
        self.parts.append(self._program.definition(dialect))
        self._compiles_all = isinstance(adapter, StagedAdapter)
        subject = claim.subject if claim.check in ("element", "shape") else None
        body = self._run_compiled() if self._compiles_all else self._run(subject)
        self._define("run()", body if subject is None else [*body, f"return {variable(subject)}"])
        self._define("check()", self._check(self._derive(derivation) if derivation else None))

    def _define(self, head: str, body: list[str]) -> None:
        self.parts.append(function(head, body))

    def _run_compiled(self) -> list[str]:
        """What a compiler does depends on all that is asked for, so nothing is left out."""
        case = self._case
        givens = case.givens
        found = case.outputs + [name for query in case.queries for name in query.results]
        leaves = [given.name for given in givens if given.differentiated]
        body = [f"leaves({variables(leaves)})"] if self._dialect.has("leaves") else []
        body.append(self._program.recording)
        for query in case.queries:
            body += self._dialect.query(case, query, self._program.recording)
        arguments = names_of(givens)
        self._define(f"answers({variables(arguments)})", [*body, f"return [{variables(found)}]"])
        return [
            *self._inputs,
            *_definitions(self._dialect, case.directions),
            f"{unpacking(found)} = {compiled_call(self._dialect, 'answers', arguments)}",
        ]

    def _run(self, subject: str | None) -> list[str]:
        case, program = self._case, self._program
        queries = case.queries
        is_result = any(subject in query.results for query in queries)
        # What comes after the subject may be refused, and rightly.
        if is_result:
            while not any(
                subject in row.results for row in case.batch_of(queries[-1]) or queries[-1:]
            ):
                queries = queries[:-1]
        elif subject is not None and subject not in names_of(case.givens):
            queries = []
        named = {subject, *(name for query in queries for name in query.directions + query.wrt)}
        lines = self._inputs + _definitions(
            self._dialect, [given for given in case.directions if given.name in named]
        )
        recording = (
            program.compiled_recording(self._dialect)
            if self._dialect.has("compiled")
            else program.recording
        )
        if not is_result or not all(map(self._dialect.is_transform, queries)):
            lines.append(recording)
        for query in queries:
            lines += self._dialect.query(case, query, recording)
        if subject is None and self._adapter.is_lazy:
            found = case.outputs + [name for query in queries for name in query.results]
            each = f"for y in [{variables(found)}] if y is not None"
            lines.append(f"return [{self._dialect.elements('y')} {each}]")
        return lines

    def _derive(self, derivation: Derivation) -> str:
        """Defines a function for each term, and returns an expression for the right value."""
        program = self._program
        if derivation.rewritten:
            program = Program("perturbable", derivation.program)
            docstring = "The program with detached values held, and queried ones made movable."
            self.parts.append(program.definition(self._dialect, docstring))
        known = {given.name: given.array for given in self._case.inputs}
        others = [item for item in derivation.program.inputs if known.get(item.name) != item.array]
        inputs = self._inputs + _definitions(self._dialect, others)
        terms = []
        for number, term in enumerate(derivation.terms, 1):
            name = "moved" if len(derivation.terms) == 1 else f"moved_{number}"
            self._define(
                f"{name}({', '.join('stu'[: len(term.moves)])})",
                [
                    '"""A weighted sum of the outputs, at inputs that are moved a little."""',
                    *inputs,
                    *self._moves(term),
                    program.compiled_recording(self._dialect)
                    if self._compiles_all
                    else program.recording,
                    *self._weighted_sum(term, derivation.program.outputs),
                ],
            )
            steps = ", ".join(literal(move.step) for move in term.moves)
            terms.append(f"derivative({name}, {steps})")
        return " + ".join(terms) or "0.0"

    def _moves(self, term: Difference) -> list[str]:
        lines = []
        for distance, move in zip("stu", term.moves):
            for name, direction in move.inputs:
                if any(direction.elements()):
                    moved, along = variable(name), self._dialect.tensor(Given(name, direction))
                    lines += wrapped(f"{moved} = {moved} + {distance} * {along}")
        return lines

    def _weighted_sum(self, term: Difference, outputs: list[str]) -> list[str]:
        elements = self._dialect.elements
        dots = [
            f"dot({elements(variable(outputs[position]))}, {literal(weights.numbers())})"
            for position, weights in term.weights
        ] or ["0.0"]
        if len(dots) == 1:
            return wrapped(f"return {dots[0]}")
        lines = [f"total {'+=' if i else '='} {dot}" for i, dot in enumerate(dots)]
        return [*(part for line in lines for part in wrapped(line)), "return total"]

    def _check(self, derived: str | None) -> list[str]:
        claim = self._claim
        label = f'f"{self._adapter.framework} {{{self._adapter.label}}}"'
        if claim.check == "survives":
            run = "lambda: right_or_refused(run)" if claim.may_refuse else "run"
            return [f"return survives({run}, seconds={literal(claim.seconds)})"]
        if claim.check == "completes":
            return ["run()", f'print({label}, "raises nothing.")', "return True"]
        if claim.check == "shape":
            return [
                "result = run()",
                f"right = {literal(claim.shape)}, {self._dialect.dtype(claim.dtype)}",
                "got = right if result is None else (list(result.shape), result.dtype)",
                f'print({label}, "gives", *got)',
                'print("The right shape and type are", *right)',
                "return got == right",
            ]
        if claim.check != "element":
            raise ValueError(f"unknown check {claim.check!r}")
        element = f"{self._dialect.elements('result')}[{literal(claim.element)}]"
        close = f"abs(got - right) <= {literal(claim.tolerance)}"
        return [
            "result = run()",
            f"got = 0.0 if result is None else {element}",
            f"right = {literal(claim.expected)}",
            f'print({label}, "gives", "no gradient" if result is None else got)',
            'print("The right value is", right)',
            *([f'print("Finite differences give", {derived})'] if derived else []),
            f"return {'got == right' if math.isinf(claim.expected) else close}",
        ]


def _prologue(adapter: Adapter) -> str:
    """What the worker did before it imported the framework."""
    switches = {} if adapter.device == "cpu" else adapter.gpu_environment
    lines = [f"os.environ[{literal(name)}] = {literal(value)}" for name, value in switches.items()]
    for item in adapter.preloads:
        lines += preload_lines(item)
    return "\n".join(lines)


def write_script(adapter: Adapter, dialect: Dialect, case: Case, claim: Claim) -> str:
    found_on = f"{adapter.framework} {adapter.version}, on {adapter.device}"
    docstring = (
        f'"""{textwrap.fill(prose(claim.summary), WIDTH)}\n\n'
        f"Found by gradfuzz in {prose(found_on)}.\n"
        'Exits with status 1 while the bug is there, and 0 once it is fixed.\n"""'
    )
    passes = "right_or_refused(check)" if claim.may_refuse else "check()"
    if claim.runs > 1:
        passes = f"all({passes} for _ in range({literal(claim.runs)}))"
    threads = [f"use_threads({literal(case.threads)})"] * (case.threads > 1)
    ending = [*dialect.setup, *threads, f"sys.exit(0 if {passes} else 1)"]
    main = "\n".join(['if __name__ == "__main__":', *indented(ending)])
    dialect.traces = "TRACES"
    parts = _Script(adapter, dialect, case, claim).parts
    if any("TRACES." in part for part in parts):
        parts.insert(0, "TRACES = {}")
    namespace = {**vars(runtime), **vars(recipes), **dialect.namespace()}
    body = "\n".join([*parts, main])
    imports, helpers = link(body, namespace, dialect.imports, _prologue(adapter))
    return "\n\n\n".join([f"{docstring}\n\n{imports}", *parts, *helpers, main]) + "\n"
