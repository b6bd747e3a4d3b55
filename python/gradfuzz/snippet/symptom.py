"""What a snippet prints of a defect, and whether a run of it has shown that same defect."""

from __future__ import annotations

import math
import re
import signal
from abc import ABC, abstractmethod
from typing import Mapping, Sequence

from ..reproducer.claim import Claim
from .idiom import Idiom
from .trial import Trial

# Of the error. A kernel may round otherwise in another process, or without TF32 turned off.
_SAME_ERROR_SHARE = 0.01
_MOST_MESSAGE_LINES = 4
# A message of this length may have been cut, in the middle of a word.
_SHORTEST_CUT = 160
_TYPE_NAMES = {
    "f64": "float64|double",
    "f32": "float32|float",
    "f16": "float16|half",
    "bf16": "bfloat16",
    "i64": "int64|long",
    "bool": "bool",
}


class NoSnippetError(Exception):
    """The message says why, as the end of a sentence."""


class Symptom(ABC):
    def printing(self, idiom: Idiom, names: list[str]) -> str:
        """The last line of the snippet."""
        return f"print({', '.join(map(idiom.computed, names))})"

    @abstractmethod
    def output(self, trial: Trial) -> str | None:
        """What a report quotes of the trial, or None if that has not shown the defect."""


class _Printed(Symptom):
    @abstractmethod
    def is_shown(self, line: str) -> bool: ...

    def output(self, trial: Trial) -> str | None:
        line = trial.printed.strip().rpartition("\n")[2]
        return line if trial.status == 0 and self.is_shown(line) else None


class _WrongNumber(_Printed):
    def __init__(self, claim: Claim, shape: Sequence[int], got: float | None) -> None:
        self._claim = claim
        self._got = got
        place = [claim.element // math.prod(shape[k + 1 :]) % n for k, n in enumerate(shape)]
        self._index = str(place) if math.prod(shape) > 1 else ""

    def printing(self, idiom: Idiom, names: list[str]) -> str:
        right = f"{self._claim.expected + 0.0:.15g}"
        if self._got is None:
            return f"print({names[0]})  # should be {right}{self._index and ' at ' + self._index}"
        return f"print({idiom.element(names[0], self._index)})  # should be {right}"

    def is_shown(self, line: str) -> bool:
        got, right = self._got, self._claim.expected
        if got is None:
            return line == "None"
        try:
            value = float({"True": "1", "False": "0"}.get(line, line))
        except ValueError:
            return False
        if not math.isfinite(got):
            return repr(value) == repr(got)
        error = abs(got - right) if math.isfinite(right) else abs(got)
        return abs(value - got) <= _SAME_ERROR_SHARE * error


class CutGraph(_Printed):
    """There is no gradient because the output is in no graph, so that asking for one raises."""

    def __init__(self, attribute: str, value: bool) -> None:
        self._attribute = attribute
        self._value = value

    def printing(self, idiom: Idiom, names: list[str]) -> str:
        return f"print({names[0]}.{self._attribute})  # should be {not self._value}"

    def is_shown(self, line: str) -> bool:
        return line == str(self._value)


class _WrongShape(_Printed):
    def __init__(self, claim: Claim, message: str) -> None:
        self._claim = claim
        given = re.search(r" is (\w+)\[(.*?)\]", message)
        if not given:
            raise NoSnippetError("the shape that the engine gave is not known")
        self._dtype, self._shape = given[1], [int(size) for size in re.findall(r"\d+", given[2])]

    def printing(self, idiom: Idiom, names: list[str]) -> str:
        if self._shape != self._claim.shape:
            return f"print({names[0]}.shape)  # should be {self._claim.shape}"
        right = _TYPE_NAMES[self._claim.dtype].partition("|")[0]
        return f"print({names[0]}.dtype)  # should be {right}"

    def is_shown(self, line: str) -> bool:
        if self._shape != self._claim.shape:
            return [int(size) for size in re.findall(r"\d+", line)] == self._shape
        return bool(re.search(rf"\b({_TYPE_NAMES[self._dtype]})\b", line))


def _words(text: str) -> str:
    """Without numbers, which may be addresses, and without what an adapter's `describe` drops."""
    kept = re.sub(r"{{function_node .*?}}|raised:\n|0x\w+", "", text)
    return " ".join(re.findall(r"[A-Za-z_]+", kept))


class _Raises(Symptom):
    def __init__(self, message: str) -> None:
        first = message.partition("\n")[0]
        if len(first) >= _SHORTEST_CUT:
            first = first.rpartition(" ")[0]
        parts = re.match(r"(\w+): (.*)", first)
        self._type, self._cause = (parts[1], _words(parts[2])) if parts else ("", _words(first))

    def output(self, trial: Trial) -> str | None:
        errors = trial.errors
        is_same = self._type in errors and f" {self._cause or self._type} " in f" {_words(errors)} "
        if trial.status != 1 or not is_same:
            return None
        # The frames of a traceback would only show where this machine keeps its files.
        lines = [line.strip() for line in errors.splitlines()]
        start = " ".join(self._cause.split()[:2])
        places = [k for k, line in enumerate(lines) if self._type in line and start in _words(line)]
        places = places or [k for k, line in enumerate(lines) if start in _words(line)]
        if not places:
            return None
        kept = [*lines[places[-1] :][:_MOST_MESSAGE_LINES], ""]
        return "\n".join(kept[: kept.index("")])


class _Dies(Symptom):
    def __init__(self, message: str) -> None:
        ending = re.match(r"the worker (?:was killed by signal (\d+)|exited .*? (\d+))", message)
        if not ending:
            raise NoSnippetError("the worker did not die by itself, so a script might not end")
        self._status = -int(ending[1]) if ending[1] else int(ending[2])

    def output(self, trial: Trial) -> str | None:
        if trial.status != self._status or (self._status > 0 and "Traceback" in trial.errors):
            return None
        if self._status < 0:
            return f"(killed by signal {-self._status}: {signal.strsignal(-self._status)})"
        return None if trial.printed else f"(exits early, with status {self._status})"


class _Hangs(Symptom):
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def output(self, trial: Trial) -> str | None:
        # One that has printed its result is only slow to exit.
        hangs = trial.status is None and not trial.printed
        return f"(still running after {self._seconds:g} s)" if hangs else None


def symptom_of(
    claim: Claim, kind: str, message: str, got: float | None, shapes: Mapping[str, Sequence[int]]
) -> Symptom:
    if claim.check == "element":
        return _WrongNumber(claim, shapes[claim.subject or ""], got)
    if claim.check == "shape":
        return _WrongShape(claim, message)
    if claim.check == "completes":
        return _Raises(message.partition("this one says: ")[2] or message)
    return _Hangs(claim.seconds) if kind == "hang" else _Dies(message)
