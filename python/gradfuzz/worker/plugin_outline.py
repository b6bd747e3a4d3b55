"""The shapes and the cost of a call of a plugin's op at any size, from two small calls.

In those, each free size is a prime of its own. A count then factors into the sizes behind it.
"""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple, Sequence

from .plugin_op import PluginOp, Shapes

# An op's own constants are mostly made of 2 and 3.
_PRIMES = [n for n in range(5, 200) if all(n % factor for factor in range(2, n))]
_MOST_ELEMENTS = 1 << 21


class _Monomial(NamedTuple):
    factor: int
    powers: dict[str, int]

    def at(self, sizes: dict[str, int]) -> int:
        return self.factor * math.prod(sizes[name] ** power for name, power in self.powers.items())


class _Rule(NamedTuple):
    results: list[list[_Monomial]]
    tensors: list[_Monomial]
    products: list[_Monomial]


def _factored(count: int, primes: dict[str, int]) -> _Monomial:
    powers = dict.fromkeys(primes, 0)
    for name, prime in primes.items():
        while prime > 1 and count > 0 and count % prime == 0:
            count //= prime
            powers[name] += 1
    return _Monomial(count, powers)


class Outlines:
    """Only for PyTorch."""

    def __init__(self, op: PluginOp) -> None:
        self._op = op
        self._rules: dict[str, _Rule | str] = {}

    def of(self, shapes: Shapes, choices: list[int]) -> dict[str, Any]:
        # Each axis of `...` gets a name that no pattern has.
        axes = [
            [f".{k}" for k in range(len(shape) - len(one.axes))] + one.axes
            for one, shape in zip(self._op.declared.operands, shapes)
        ]
        pairs = zip(itertools.chain(*axes), itertools.chain(*shapes))
        sizes = {name: size for name, size in pairs if not name.isdigit()}
        # An op may treat a size of 1 apart, as `squeeze` does.
        ones = [name for name, size in sizes.items() if size == 1]
        key = repr((axes, ones, choices))
        if key not in self._rules:
            self._rules[key] = self._find_rule(axes, list(sizes), ones, self._op.chosen(choices))
        rule = self._rules[key]
        if isinstance(rule, str):
            return {"unknown": rule}
        return {
            "shapes": [[axis.at(sizes) for axis in shape] for shape in rule.results],
            "largest": float(max((count.at(sizes) for count in rule.tensors), default=0)),
            "products": float(sum(count.at(sizes) for count in rule.products)),
        }

    def _find_rule(
        self, axes: list[list[str]], names: list[str], ones: list[str], attributes: Sequence[Any]
    ) -> _Rule | str:
        """Or why there is none."""
        from ..engines.torch.definitions import Costs

        fixed = math.prod(int(axis) for axis in itertools.chain(*axes) if axis.isdigit())
        primes = [prime for prime in _PRIMES if fixed % prime]
        free = [name for name in names if name not in ones]
        rule = None
        for chosen in (primes[: len(free)], primes[len(free) : 0 : -1]):
            sizes = {**dict.fromkeys(ones, 1), **dict(zip(free, chosen))}
            shapes = [[sizes.get(axis) or int(axis) for axis in own] for own in axes]
            if sum(map(math.prod, shapes)) > _MOST_ELEMENTS:
                return "it has too many axes"
            operands = self._op.example(shapes=shapes)
            try:
                with Costs() as costs:
                    given = self._op.definition(*operands, *attributes)
            except Exception as error:
                return f"it fails on operands of shapes {shapes}: {type(error).__name__}: {error}"
            results = [list(y.shape) for y in (given if isinstance(given, list) else [given])]
            rule = rule or _Rule(
                [[_factored(length, sizes) for length in shape] for shape in results],
                [_factored(count, sizes) for count in set(costs.tensors)],
                [_factored(count, sizes) for count in costs.products],
            )
            if [[axis.at(sizes) for axis in shape] for shape in rule.results] != results:
                return "the lengths of its results are not products of its operands' lengths"
        assert rule is not None
        return rule
