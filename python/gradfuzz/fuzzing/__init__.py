"""`gradfuzz.fuzz`: searches the sizes, types and flags of a function's inputs for a failure."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
import random
import sys
from pathlib import Path
from time import monotonic
from typing import Any, Callable, Iterable, Mapping

from ..checking import announced, options_of
from ..checking.result import Result
from ..checking.session import Options, OutOfTimeError
from ..checking.subject import keeping_random_state
from .saved import SavedFailure, shown
from .shrinking import Shrinker
from .space import Parameter, Point, Space, parameters_of
from .trial import Trial, run_trial

_SECONDS_BETWEEN_LINES = 5
# As shares of the whole time: what one trial should take, and what shrinking may add at the end.
_FOR_A_TRIAL = 1 / 12
_FOR_SHRINKING = 1 / 3


def fuzz(
    fn: Callable[..., Any],
    make_inputs: Callable[..., Any],
    *,
    reference: Callable[..., Any] | None = None,
    vary: Mapping[str, Iterable[Any]] | None = None,
    order: int = 2,
    allow: str | Iterable[str] = (),
    time: float = 30,
    seed: int = 0,
    rtol: float = 0.0,
    widen: bool = True,
    trials: int | None = None,
    failures: str | os.PathLike[str] | None = ".gradfuzz",
) -> Result:
    """Runs `check(fn, *make_inputs(...))` for many arguments, and shrinks the first failure.

    Args:
        make_inputs: returns the arguments of `fn`. Each of its parameters is a size of 1 or more,
            unless `vary` lists it or its default is no integer.
        vary: for a parameter, a list or a range of its values, simplest first.
        time: in seconds. Shrinking a failure that comes late may add a third.
        trials: ends the search after so many, if the time has not.
        failures: the folder where a failure is saved, to be tried first by the next run.

    The other options are those of `check`.

    Raises:
        GradientError: if a result is wrong. If a listed value was neither checked nor refused,
            it issues an InconclusiveWarning and returns a result that is false.
    """
    __tracebackhide__ = True
    for name, given in (("fn", fn), ("make_inputs", make_inputs)):
        if not callable(given):
            raise TypeError(f"{name} is a {type(given).__name__}, not a function")
    if not 0 < time < math.inf:
        raise ValueError(f"time is {time!r}, and must be a number of seconds above 0")
    options = options_of(order, widen, seed, allow, rtol)
    saved = None if failures is None else SavedFailure(Path(failures), fn, make_inputs)
    search = _Search(fn, reference, make_inputs, parameters_of(make_inputs, vary or {}), time)
    with keeping_random_state():
        result, cause = search.run(options, math.inf if trials is None else trials, saved)
    return announced(result, cause)


class _Search:
    def __init__(
        self,
        fn: Callable[..., Any],
        reference: Callable[..., Any] | None,
        make_inputs: Callable[..., Any],
        parameters: dict[str, Parameter],
        seconds: float,
    ) -> None:
        self._fn, self._reference, self._make_inputs = fn, reference, make_inputs
        self._parameters = parameters
        self._seconds = seconds
        self._start = self._last_line = monotonic()
        self._deadline = self._start + seconds
        self._trials: list[tuple[Point, Trial]] = []

    def run(
        self, options: Options, most: float, saved: SavedFailure | None
    ) -> tuple[Result, Exception | None]:
        seeds = random.Random(options.seed)
        space = Space(self._parameters, options.seed, self._seconds * _FOR_A_TRIAL)
        first = saved and saved.read(self._parameters)
        while len(self._trials) < most and monotonic() < self._deadline:
            point, seed = first or (space.draw(), seeds.getrandbits(32))
            first, start = None, monotonic()
            spared = ["contract"] if space.spares_contract() else []
            try:
                trial = self._try(
                    point, options._replace(seed=seed, allow=[*options.allow, *spared])
                )
            except OutOfTimeError:
                break
            self._trials.append((point, trial))
            if trial.result is not None and trial.result.outcome == "fail":
                return self._shrunk(point, trial, options._replace(seed=seed), saved)
            space.learn(point, monotonic() - start, trial.elements, trial.result is None)
            self._show(f"{self._counts()}; latest: {self._text(point)}")
        result = self._summary(options.order)
        self._show(result.message, always=True)
        return result, None

    def _arguments(self, point: Point) -> dict[str, Any]:
        return {name: one.choices[point[name]] for name, one in self._parameters.items()}

    def _text(self, point: Point) -> str:
        return ", ".join(f"{name}={shown(value)}" for name, value in self._arguments(point).items())

    def _try(self, point: Point, options: Options) -> Trial:
        make_inputs = functools.partial(self._make_inputs, **self._arguments(point))
        return run_trial(self._fn, self._reference, make_inputs, options, self._deadline)

    def _show(self, text: str, always: bool = False) -> None:
        now = monotonic()
        if always or now - self._last_line >= _SECONDS_BETWEEN_LINES or len(self._trials) == 1:
            self._last_line = now
            print(f"gradfuzz, {now - self._start:.0f} s: {text}", file=sys.stderr, flush=True)

    def _judged(self) -> list[tuple[Point, Result]]:
        return [(point, t.result) for point, t in self._trials if t.result is not None]

    def _refusals(self) -> list[Exception | None]:
        return [trial.cause for _, trial in self._trials if trial.result is None]

    def _counts(self) -> str:
        passed = sum(result.order > 0 for _, result in self._judged())
        refused = len(self._refusals())
        doubtful = len(self._trials) - passed - refused
        return f"{passed} trials passed, {doubtful} were inconclusive and {refused} were refused"

    def _shrunk(
        self, point: Point, trial: Trial, options: Options, saved: SavedFailure | None
    ) -> tuple[Result, Exception | None]:
        self._show(f"shrinking a failure at {self._text(point)}", always=True)
        if saved:
            saved.write(self._arguments(point), options.seed)
        self._deadline = max(self._deadline, monotonic() + self._seconds * _FOR_SHRINKING)
        assert trial.result is not None
        # What the failure does not need would only slow each trial down.
        is_second = trial.result.mismatch is not None and trial.result.mismatch.order == 2
        allow = options.allow if trial.result.situation else [*options.allow, "contract"]
        lean = options._replace(order=2 if is_second else 1, allow=allow)

        def fails(candidate: Point) -> bool | None:
            nonlocal trial
            tried = self._try(candidate, lean)
            self._show(f"shrinking a failure at {self._text(shrinker.point)}")
            if tried.result is None or tried.result.outcome == "inconclusive":
                return None
            trial = tried if tried.result.outcome == "fail" else trial
            return tried.result.outcome == "fail"

        shrinker = Shrinker(self._parameters, point, fails)
        with contextlib.suppress(OutOfTimeError):
            shrinker.run()
        arguments = self._arguments(shrinker.point)
        if saved:
            saved.write(arguments, options.seed)
        lines = [
            trial.result.message,
            f"  The inputs are make_inputs({self._text(shrinker.point)}).",
        ]
        for name, at in shrinker.boundaries().items():
            passing = shown(self._parameters[name].choices[at])
            lines.append(f"  It fails at {name}={shown(arguments[name])}, passes at {passing}.")
        lines.append(f"  They were drawn, and then checked, with the seed {options.seed}.")
        return dataclasses.replace(
            trial.result,
            message="\n".join(lines),
            arguments=arguments,
            trials=len(self._trials),
            refused=len(self._refusals()),
        ), trial.cause

    def _summary(self, order: int) -> Result:
        judged = self._judged()
        reached = max((result.order for _, result in judged), default=0)
        passed = [(point, result) for point, result in judged if result.order == reached > 0]
        results = [result for _, result in passed]
        message = self._counts()
        if passed:
            coarsest = max(results, key=lambda result: result.resolution)
            message += f"; the coarsest: {coarsest.message.splitlines()[0]}"
            longest = [
                f"{name}={one.choices[max(point[name] for point, _ in passed)]}"
                for name, one in self._parameters.items()
                if one.is_size
            ]
            message += f"; up to {', '.join(longest)}" if longest else ""
        if passed and self._refusals():
            message += f"; the first refusal: {self._refusals()[0]!r}"
        doubt = self._doubt(order)
        return Result(
            outcome="inconclusive" if doubt else "pass",
            message=f"{message}\ninconclusive: {doubt}" if doubt else message,
            mismatch=None,
            compared=sum(result.compared for result in results),
            unresolved=sum(result.unresolved for result in results),
            kinks=sum(result.kinks for result in results),
            resolution=max((result.resolution for result in results), default=0.0),
            dtype=results[0].dtype if results else "f64",
            order=reached,
            trials=len(self._trials),
            refused=len(self._refusals()),
        )

    def _doubt(self, order: int) -> str:
        """Each listed value that the function takes must have passed once."""
        if not self._trials:
            return "the time ran out before the first trial had ended"
        judged = self._judged()
        if not judged:
            return f"every trial was refused, the first with {self._refusals()[0]!r}"
        choices: list[tuple[str, Point]] = [("", {})] + [
            (f" with {name}={shown(value)}", {name: at})
            for name, parameter in self._parameters.items()
            if not parameter.is_size
            for at, value in enumerate(parameter.choices)
        ]
        for label, choice in choices:
            if not any(choice.items() <= point.items() for point, _ in self._trials):
                return f"the search ended before a trial{label}"
            group = [one for one in judged if choice.items() <= one[0].items()]
            if group and all(result.order < order for _, result in group):
                point, result = max(group, key=lambda one: one[1].order)
                why = result.message.partition("inconclusive: ")[2]
                return f"no trial{label} passed to order {order}. At {self._text(point)}: {why}"
        return ""
