"""Makes a failing point as simple as it can be, and finds the boundaries that it lies on."""

from __future__ import annotations

from typing import Callable, Iterator, Optional

from .space import Parameter, Point

# True if the point fails, False if it passes, and None if it is refused or inconclusive.
Test = Callable[[Point], Optional[bool]]
# How far bisection looks past a size that tells nothing.
_MOST_SKIPPED = 16


def _ladder(parameter: Parameter, below: int) -> Iterator[int]:
    """A failure may come and go with the size, so the first one is sought from the bottom up."""
    if not parameter.is_size:
        return iter(range(below))
    sizes = [1, 2, 3] + [2**power + past for power in range(2, 40) for past in (0, 1)]
    return iter(sorted({at for at in (0, *map(parameter.nearest, sizes)) if at < below}))


class Shrinker:
    def __init__(self, parameters: dict[str, Parameter], point: Point, fails: Test) -> None:
        self.point = point
        self._parameters = parameters
        self._fails = fails
        self._seen: dict[tuple[int, ...], bool | None] = {}
        self._passes_at: dict[str, int] = {}

    def run(self) -> None:
        """If the test raises, `point` is still the simplest so far."""
        before = None
        while self.point != before:
            before = self.point
            # The short axes come first, which makes each trial of the long one cheap.
            for name in sorted(self._parameters, key=lambda name: self.point[name]):
                self._shrink(name)

    def boundaries(self) -> dict[str, int]:
        """For each parameter that matters, the nearest simpler choice that passed."""
        return {
            name: at
            for name, at in self._passes_at.items()
            if at < self.point[name]
            and self._seen.get(self._key({**self.point, name: at})) is False
        }

    def _key(self, point: Point) -> tuple[int, ...]:
        return tuple(point[name] for name in self._parameters)

    def _try(self, name: str, at: int) -> bool | None:
        point = {**self.point, name: at}
        key = self._key(point)
        if key not in self._seen:
            self._seen[key] = self._fails(point)
        if self._seen[key]:
            self.point = point
        elif self._seen[key] is False:
            self._passes_at[name] = at
        return self._seen[key]

    def _shrink(self, name: str) -> None:
        low = -1
        for at in _ladder(self._parameters[name], self.point[name]):
            if self._try(name, at):
                break
            low = at
        while self._parameters[name].is_size and low + 1 < self.point[name]:
            middle = (low + self.point[name]) // 2
            found = None
            for at in range(middle, min(middle + _MOST_SKIPPED, self.point[name])):
                found = self._try(name, at)
                if found is not None:
                    break
            if found is None and at + 1 == self.point[name] and middle > low + 1:
                # Nothing tells from the middle up, so the boundary is below it.
                found = any(self._try(name, below) for below in range(low + 1, middle))
                if not found:
                    return
            low = low if found else at
