"""The arguments that `fuzz` may give to `make_inputs`, and the order in which it tries them."""

from __future__ import annotations

import inspect
import math
import random
import sys
from typing import Any, Callable, Dict, Iterable, Mapping, NamedTuple, Sequence

# For each parameter, the position of its value among its choices.
Point = Dict[str, int]

LONGEST = 2**17 + 1
# No input may grow past about this many elements.
_MOST_ELEMENTS = 2**21
_SHORT = (1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16)
_FIRST = (3, 5, 4, 6, 2, 7)
_FIRST_REACH = 600
_LEAST_REACH = 300


class Parameter(NamedTuple):
    choices: Sequence[Any]
    """Simplest first."""

    @property
    def is_size(self) -> bool:
        return isinstance(self.choices, range)

    def nearest(self, size: int) -> int:
        sizes: Any = self.choices
        return int(min(max(round((size - sizes.start) / sizes.step), 0), len(sizes) - 1))


def parameters_of(
    make_inputs: Callable[..., Any], vary: Mapping[str, Iterable[Any]]
) -> dict[str, Parameter]:
    signature = inspect.signature(make_inputs).parameters.values()
    named = {p.name: p for p in signature if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    if not any(p.kind == p.VAR_KEYWORD for p in signature):
        for name in vary.keys() - named.keys():
            known = ", ".join(named) or "none"
            raise ValueError(f"vary has {name!r}, and the parameters of make_inputs are: {known}")
    parameters = {}
    for name in {**named, **vary}:
        if name in vary:
            parameters[name] = Parameter(_choices(name, vary[name]))
        # A default such as `eps=1e-6` or `causal=False` is no size.
        elif named[name].default is inspect.Parameter.empty or type(named[name].default) is int:
            parameters[name] = Parameter(range(1, sys.maxsize))
    return parameters


def _choices(name: str, given: Any) -> Sequence[Any]:
    if isinstance(given, (str, bytes)) or not isinstance(given, Iterable):
        raise TypeError(f"vary[{name!r}] is {given!r}, and must be a list or a range")
    choices = given if isinstance(given, range) else list(given)
    if not choices:
        raise ValueError(f"vary[{name!r}] is empty")
    return choices


class Space:
    """Bugs sit beside the block sizes of kernels, and one long axis shows most of them."""

    def __init__(self, parameters: dict[str, Parameter], seed: int, seconds: float) -> None:
        """A trial should take no more than about `seconds`."""
        self._parameters = parameters
        self._random = random.Random(seed)
        self._seconds = seconds
        self._sizes = [name for name, parameter in parameters.items() if parameter.is_size]
        # A short range needs no search for its boundaries.
        self._long = [name for name in self._sizes if len(parameters[name].choices) > 32]
        self._least_seconds: dict[bool, float] = {}
        self._reach = dict.fromkeys(self._sizes, float(_FIRST_REACH))
        self._accepted: list[Point] = []
        self._decks: dict[str, list[int]] = {}
        self._drawn = 0
        self._refused = 0

    def draw(self) -> Point:
        self._drawn += 1
        if self._drawn == 1:
            first = {name: _FIRST[i % len(_FIRST)] for i, name in enumerate(self._sizes)}
            return {**dict.fromkeys(self._parameters, 0), **self._positions(first)}
        point = {
            name: self._deal(name, len(parameter.choices))
            for name, parameter in self._parameters.items()
            if name not in self._long
        }
        point.update(self._positions({name: self._short() for name in self._long}))
        # A kernel that takes only some sizes is reached from those that it has taken.
        if self._accepted and self._random.random() < min(2 * self._refused / self._drawn, 0.8):
            base = self._random.choice(self._accepted)
            point.update({name: base[name] for name in self._long})
        return {**point, **self._positions(self._lengths())} if self._long else point

    def spares_contract(self) -> bool:
        """For a slow function, two trials in three leave it out, as it takes most calls."""
        return self._least_seconds.get(False, 0) > self._seconds / 4 and self._drawn % 3 != 1

    def learn(self, point: Point, seconds: float, elements: int, is_refused: bool) -> None:
        """Sets how long the longest axis may get, as if its cost grew with the square."""
        if is_refused:
            self._refused += 1
            return
        self._accepted.append(point)
        is_spared = self.spares_contract()
        self._least_seconds[is_spared] = min(self._least_seconds.get(is_spared, seconds), seconds)
        sizes = {name: abs(self._parameters[name].choices[point[name]]) for name in self._long}
        if not sizes:
            return
        name = max(sizes, key=sizes.__getitem__)
        # What every trial costs says nothing about the size.
        added = max(seconds - self._least_seconds[is_spared], 1e-3)
        room = min(self._seconds / added, _MOST_ELEMENTS / max(elements, 1))
        reach = min(sizes[name] * min(math.sqrt(room), 8), LONGEST)
        if room > 1:
            self._reach[name] = max(self._reach[name], reach)
        elif sizes[name] > _LEAST_REACH:
            self._reach[name] = max(min(self._reach[name], reach), _LEAST_REACH)

    def _positions(self, sizes: dict[str, int]) -> Point:
        return {name: self._parameters[name].nearest(size) for name, size in sizes.items()}

    def _deal(self, key: str, count: int) -> int:
        """Each of so many numbers comes once before any comes again."""
        if not self._decks.get(key):
            self._decks[key] = self._random.sample(range(count), count)
        return self._decks[key].pop()

    def _short(self) -> int:
        # Many kernels take only multiples of 8 or 16.
        is_choosy = self._random.random() < self._refused / self._drawn
        return self._random.choice((8, 16, 32, 64, 128) if is_choosy else _SHORT)

    def _lengths(self) -> dict[str, int]:
        kind = self._deal("kind of trial", 8)
        if kind == 0:
            return {}
        if kind <= 2:
            # Two axes, which are often of one length.
            names = self._random.sample(self._long, min(len(self._long), 2))
            lengths = [self._boundary(32, min(self._reach[name], 300)) for name in names]
            is_square = self._random.random() < 0.25
            return dict(zip(names, [min(lengths)] * 2 if is_square else lengths))
        name = self._long[self._deal("long axis", len(self._long))]
        reach = self._reach[name]
        return {name: self._boundary(16 if kind <= 4 else reach / 3, reach)}

    def _boundary(self, least: float, most: float) -> int:
        """At a power of two or a multiple of one, beside it, or anywhere."""
        drawn = 2 ** self._random.uniform(math.log2(least), math.log2(most))
        block = 2 ** max(int(math.log2(drawn)) - self._random.choice((0, 0, 1, 2)), 0)
        offset = self._random.choice((-1, 0, 0, 1, 1, 1, int(drawn) % block))
        return max(int(int(drawn) // block * block + offset), 1)
