"""A case's statements as the source of a function."""

from __future__ import annotations

from ..case import Case, Given
from ..source import indented, literal, variables
from .dialect import Dialect


def function(head: str, body: list[str]) -> str:
    # A nested function is set off by an empty line, but for one that comes first.
    lines = "\n".join(indented(body or ["pass"])).lstrip("\n").replace(":\n\n", ":\n")
    return f"def {head}:\n{lines}"


def names_of(givens: list[Given]) -> list[str]:
    return [given.name for given in givens]


def bind(names: list[str], call: str) -> str:
    return f"{variables(names)} = {call}" if names else call


def compiled_call(dialect: Dialect, name: str, arguments: list[str]) -> str:
    return f"{dialect.compiled(name, arguments)}({variables(arguments)})"


class Program:
    """It takes the inputs, and returns what the queries name."""

    def __init__(self, name: str, case: Case) -> None:
        self._name = name
        self._case = case
        inputs = names_of(case.inputs)
        self._call = f"{name}({variables(inputs)})"
        given = names_of(case.givens)
        wanted = case.outputs + [name for query in case.queries for name in query.wrt]
        self.returned = [name for name in dict.fromkeys(wanted) if name not in given]
        self._seeding = "" if case.random_seed is None else f"seed({literal(case.random_seed)}); "
        self.recording = self._seeding + bind(self.returned, self._call)

    def compiled_recording(self, dialect: Dialect) -> str:
        call = compiled_call(dialect, self._name, names_of(self._case.inputs))
        return self._seeding + bind(self.returned, call)

    def definition(self, dialect: Dialect, docstring: str = "") -> str:
        body = dialect.statements(self._case.statements)
        if docstring:
            body.insert(0, f'"""{docstring}"""')
        if self.returned:
            body.append(f"return {variables(self.returned)}")
        return function(self._call, body)
