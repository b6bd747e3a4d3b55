"""Writes a case by hand. docs/reference/cases.md has the rules, and the command checks them."""

from __future__ import annotations

import json
import math
import numbers
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Dict, Iterable, Literal, NamedTuple, Sequence, Union

import numpy as np

from .command import find_command
from .engines import ENGINES

DType = Literal["f64", "f32", "f16", "bf16", "i64", "bool"]
Layout = Literal[
    "contiguous", "transposed", "strided", "broadcast", "channels_last", "sliced", "unaligned"
]
_LAYOUTS_OF_VERSION_2 = ("channels_last", "sliced", "unaligned")
Attribute = Union[bool, int, float, str, Sequence[int]]
_Json = Dict[str, Any]


class CaseError(ValueError):
    """The case breaks a rule of the format."""


class Value:
    """A tensor of the case that is being built."""

    def __init__(self, builder: CaseBuilder, name: str) -> None:
        self.builder = builder
        self.name = name

    def __repr__(self) -> str:
        return f"Value({self.name})"

    def __bool__(self) -> bool:
        raise TypeError(f"{self.name} has no value yet; use `branch` to depend on it")


Values = Union[Value, Sequence[Value]]


class Verdict(NamedTuple):
    outcome: Literal["pass", "fail", "inconclusive", "unsupported"]
    summary: str
    """What is wrong, or why nothing could be said."""
    details: dict[str, Any]
    """The case's entry in `gradfuzz check --json`."""

    def __bool__(self) -> bool:
        return self.outcome == "pass"


class CaseBuilder:
    def __init__(self, title: str = "") -> None:
        self._title = title
        self._inputs: list[_Json] = []
        self._statements: list[_Json] = []
        self._outputs: list[str] = []
        self._directions: list[_Json] = []
        self._queries: list[_Json] = []
        self._counts: dict[str, int] = {}
        # For each result of a query, the tensor whose shape and type it has.
        self._like: dict[str, str] = {}

    def input(
        self,
        data: object,
        *,
        grad: bool = True,
        dtype: DType = "f64",
        layout: Layout = "contiguous",
    ) -> Value:
        """`data` is anything that NumPy reads, and is rounded to the type."""
        return self._give(self._inputs, "x", data, dtype, layout, grad)

    def cotangent(
        self,
        data: object,
        *,
        grad: bool = False,
        dtype: DType = "f64",
        layout: Layout = "contiguous",
    ) -> Value:
        """What `grad` and `backward` weigh the outputs by."""
        return self._give(self._directions, "u", data, dtype, layout, grad)

    tangent = cotangent
    """What `jvp` or `update` moves an input along."""
    seed = cotangent
    """The released name of both."""

    def call(self, op: str, /, *operands: Value | None, **attributes: Attribute) -> Value:
        return self.call_many(op, 1, *operands, **attributes)[0]

    def call_many(
        self, op: str, count: int, /, *operands: Value | None, **attributes: Attribute
    ) -> list[Value]:
        """For an op with `count` results, such as `split`."""
        return self._add(self._application(op, operands, attributes), count)

    def write(
        self, op: str, target: Value, /, *operands: Value | None, **attributes: Attribute
    ) -> None:
        """The in-place form of an op."""
        self._add({**self._application(op, (target, *operands), attributes), "in_place": True}, 0)

    def branch(
        self,
        condition: Value,
        then: Callable[[], Values | None],
        otherwise: Callable[[], Values | None] = lambda: None,
    ) -> list[Value]:
        """Each function is called once, adds the statements of its side, and returns its results."""
        sides = {"then": self._block(then), "else": self._block(otherwise)}
        return self._add({"if": self._name(condition), **sides}, len(sides["then"]["yield"]))

    def loop(
        self,
        trips: int,
        body: Callable[..., Values | None],
        initial: Values = (),
        *,
        checkpoint: bool = False,
    ) -> list[Value]:
        """`body(index, *carried)` returns the next carried values."""
        names = self._names(initial)
        statement = {"for": trips, "checkpoint": checkpoint, "initial": names}
        return self._add({**statement, "body": self._body(body, len(names))}, len(names))

    def while_loop(
        self, condition: Value, limit: int, body: Callable[..., Values], initial: Values = ()
    ) -> list[Value]:
        """`body(index, *carried)` returns the next condition, and then the next carried values."""
        names = self._names(initial)
        block = self._body(body, len(names))
        if not block["yield"]:
            raise CaseError("the body of a while_loop must return the next condition")
        block["continue"] = block["yield"].pop(0)
        statement = {
            "while": self._name(condition),
            "limit": limit,
            "initial": names,
            "body": block,
        }
        return self._add(statement, len(names))

    def output(self, *values: Value) -> None:
        """What a query differentiates becomes an output without this."""
        self._outputs = list(dict.fromkeys(self._outputs + self._names(values)))

    def grad(
        self,
        of: Values,
        wrt: Values,
        cotangents: Values | None = None,
        *,
        keep_graph: bool = True,
        create_graph: bool = False,
    ) -> list[Value]:
        """A result for each of `wrt`. Cotangents that are left out are unequal and not zero."""
        return self._ask(
            "grad", of, wrt, cotangents, keep_graph=keep_graph, create_graph=create_graph
        )

    def backward(
        self,
        of: Values,
        wrt: Values,
        cotangents: Values | None = None,
        *,
        keep_graph: bool = True,
        create_graph: bool = False,
    ) -> list[Value]:
        """What each of `wrt` has accumulated over all such queries."""
        return self._ask(
            "backward", of, wrt, cotangents, keep_graph=keep_graph, create_graph=create_graph
        )

    def jvp(self, of: Values, wrt: Values, tangents: Values | None = None) -> list[Value]:
        """A result for each of `of`, by forward mode."""
        return self._ask("jvp", of, wrt, tangents)

    def update(self, target: Value, delta: Value) -> None:
        """Adds a tangent to an input, as an optimizer does."""
        self._queries.append(
            {"query": "update", "target": self._name(target), "delta": self._name(delta)}
        )

    def to_json(self) -> str:
        """The text of the case file, which has not been checked."""
        return self._text(self._outputs, self._queries)

    def show(self) -> str:
        """The case as a short program. Like the next two, raises CaseError if it is invalid."""
        return str(self._run("show", self.to_json())["program"])

    def save(self, path: str | os.PathLike[str]) -> None:
        self.show()
        Path(path).write_text(self.to_json(), encoding="utf-8")

    def check(self, engine: str = "native", *options: str) -> Verdict:
        """`options` go to `gradfuzz check`. A Python engine runs in this interpreter by default."""
        arguments = ["--engine", engine, *options]
        is_given = any(option.startswith(("--python", "--worker")) for option in options)
        if engine in ENGINES and not is_given:
            arguments += ["--python", sys.executable]
        result = self._run("check", self.to_json(), *arguments)["results"][0]
        if "outcome" not in result:
            raise ValueError(f"check takes one engine, not {engine!r}")
        summary = result["defect"]["summary"] if "defect" in result else result.get("reason", "")
        return Verdict(result["outcome"], summary, result)

    def _fresh(self, letter: str) -> Value:
        self._counts[letter] = self._counts.get(letter, -1) + 1
        return Value(self, f"{letter}{self._counts[letter]}")

    def _name(self, value: Value) -> str:
        if not isinstance(value, Value):
            raise TypeError(f"expected a Value, as `input` and `call` give, and not {value!r}")
        if value.builder is not self:
            raise CaseError(f"{value.name} belongs to another CaseBuilder")
        return value.name

    def _names(self, values: Values | None) -> list[str]:
        if values is None:
            return []
        return list(map(self._name, values if isinstance(values, Sequence) else [values]))

    def _give(
        self, into: list[_Json], letter: str, data: object, dtype: str, layout: str, grad: bool
    ) -> Value:
        array = _rounded(np.asarray(data, np.float64), dtype)
        value = self._fresh(letter)
        into.append(
            {
                "name": value.name,
                "dtype": dtype,
                "grad": grad and dtype not in ("i64", "bool"),
                "layout": layout,
                "shape": list(array.shape),
                "data": [_real(element) for element in array.ravel().tolist()],
            }
        )
        return value

    def _application(
        self, op: str, operands: Iterable[Value | None], attributes: dict[str, Attribute]
    ) -> _Json:
        return {
            "op": op,
            "operands": [None if value is None else self._name(value) for value in operands],
            "attributes": {name: _attribute(value) for name, value in attributes.items()},
        }

    def _add(self, statement: _Json, count: int) -> list[Value]:
        results = [self._fresh("v") for _ in range(count)]
        self._statements.append(
            {"results": self._names(results), **statement} if results else statement
        )
        return results

    def _block(self, fill: Callable[[], Values | None]) -> _Json:
        outer, self._statements = self._statements, []
        try:
            yields = self._names(fill())
            return {"statements": self._statements, "yield": yields}
        finally:
            self._statements = outer

    def _body(self, body: Callable[..., Values | None], count: int) -> _Json:
        index, carried = self._fresh("i"), [self._fresh("v") for _ in range(count)]
        block = self._block(lambda: body(index, *carried))
        return {"index": index.name, "carried": self._names(carried), **block}

    def _ask(
        self, kind: str, of: Values, wrt: Values, directions: Values | None, **flags: bool
    ) -> list[Value]:
        outputs, inputs = self._names(of), self._names(wrt)
        directed, answered = (inputs, outputs) if kind == "jvp" else (outputs, inputs)
        given = self._names(self._usual_directions(directed) if directions is None else directions)
        self.output(*[Value(self, name) for name in outputs if name not in self._like])
        results = [self._fresh("g") for _ in answered]
        for result, name in zip(results, answered):
            self._like[result.name] = self._like.get(name, name)
        self._queries.append(
            {
                "query": kind,
                "of": outputs,
                "wrt": inputs,
                "tangents" if kind == "jvp" else "cotangents": given,
                "results": self._names(results),
                **flags,
            }
        )
        return results

    def _usual_directions(self, names: list[str]) -> list[Value]:
        """Ones would hide a gradient that is permuted, and give none at all through a softmax."""
        names = [self._like.get(name, name) for name in names]
        forms = {given["name"]: given for given in self._inputs + self._directions}
        computed = [name for name in dict.fromkeys(names) if name not in forms]
        if computed:
            forms.update(self._run("show", self._text(computed, []))["shapes"])
        directions = []
        for shape, dtype in ((forms[name]["shape"], forms[name]["dtype"]) for name in names):
            places = np.arange(math.prod(shape)).reshape(shape)
            directions.append(self.cotangent((-1.0) ** places * (1 + places * 7 % 16 / 16), dtype=dtype))
        return directions

    def _text(self, outputs: list[str], queries: list[_Json]) -> str:
        given = self._inputs + self._directions
        case = {
            "format": "gradfuzz-case",
            "version": 2 if any(one["layout"] in _LAYOUTS_OF_VERSION_2 for one in given) else 1,
            "title": self._title,
            "inputs": self._inputs,
            "statements": self._statements,
            "outputs": outputs,
            "seeds": self._directions,
            "queries": queries,
        }
        return json.dumps(case, indent=1) + "\n"

    def _run(self, command: str, text: str, *arguments: str) -> _Json:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "case.json")
            file.write_text(text, encoding="utf-8")
            line = [str(find_command()), command, str(file), "--json", *arguments]
            done = subprocess.run(line, capture_output=True, text=True)
        answer: _Json = json.loads(done.stdout or "{}")
        if "results" in answer or done.returncode == 0:
            return answer
        message = done.stderr.strip() or f"gradfuzz ended with status {done.returncode}"
        if str(file) in message:
            raise CaseError(message.partition(str(file))[2].lstrip(": "))
        raise RuntimeError(message)


def _rounded(array: Any, dtype: str) -> Any:
    if dtype == "bf16":
        # Eight bits of significand, and float32's range.
        exponent = np.maximum(np.frexp(array)[1], -125) - 8
        array = np.ldexp(np.rint(np.ldexp(array, -exponent)), exponent)
    narrow = {"f32": np.float32, "bf16": np.float32, "f16": np.float16}.get(dtype, np.float64)
    with np.errstate(over="ignore"):
        return np.asarray(array).astype(narrow).astype(np.float64)


def _real(number: float) -> float | str:
    if number == 0 and math.copysign(1, number) < 0:
        return "-0"
    return number if math.isfinite(number) else str(number)


def _attribute(value: object) -> object:
    if isinstance(value, (bool, str)):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return _real(float(value))
    if isinstance(value, (list, tuple)):
        return list(map(_attribute, value))
    raise TypeError(f"{value!r} cannot be an attribute; a tensor is given as an operand")
