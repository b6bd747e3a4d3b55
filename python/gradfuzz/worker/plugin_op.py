"""One op of a plugin: the function that is tested, and the definition that it is held to."""

from __future__ import annotations

import array
import math
from typing import Any, Callable, Iterator, List, Sequence

from ..adapter import Adapter, Tensor, Tensors, UnavailableError
from ..case import DTYPE_NAMES, Array, Given
from ..engines.user_code import described
from ..plugin import REAL_TYPES, Declaration, Operand
from ..reproducer.runtime import as_op

Shapes = List[List[int]]

_INTERVALS = {
    "positive": (0, math.inf),
    "above-minus-one": (-1, math.inf),
    "above-one": (1, math.inf),
    "unit": (-1, 1),
    "probability": (0, 1),
}
_GOLDEN = (1 + math.sqrt(5)) / 2
# Float32 cannot show the first step, and no smooth op turns within the second.
_SHORT_STEP, _LONG_STEP = 2.0**-34, 2.0**-14
# With fewer points, batching them saves nothing.
_LEAST_BATCH = 32


def _ordinary(operand: Operand, count: int, start: int, step: float) -> list[float]:
    if operand.dtype != "f64":
        return [float(operand.dtype == "bool")] * count
    low, high = _INTERVALS.get(operand.domain, (-2, 2))
    width = min(high - low, 4)
    places = range(start + 1, start + count + 1)
    return [
        low + width * (0.1 + 0.8 * (i * _GOLDEN % 1) + step * (i * i * _GOLDEN % 1)) for i in places
    ]


def _is_inside(operand: Operand, value: float) -> bool:
    low, high = _INTERVALS.get(operand.domain, (-math.inf, math.inf))
    return low < value < high and (value != 0 or operand.domain != "nonzero")


def _listed(results: Any) -> Tensors:
    return results if isinstance(results, list) else [results]


def _largest(numbers: list[float]) -> float:
    return max((abs(number) for number in numbers if math.isfinite(number)), default=0)


class PluginOp:
    def __init__(self, declared: Declaration, adapter: Adapter, path: str, is_torch: bool) -> None:
        """Tries the op on ordinary operands. Raises UnavailableError if it cannot be judged."""
        self.declared = declared
        self._adapter = adapter
        self._path = path
        self._is_torch = is_torch
        self._may_batch = is_torch
        self._traced: dict[str, Callable[..., Any]] = {}
        self._function = as_op(declared.function, declared.detached)
        self._plain = self._find_definition()
        # With no reference, it has just been seen to compute in float64.
        self.dtypes = [
            dtype
            for dtype in REAL_TYPES
            if (self._has_float64() if dtype == "f64" else dtype in (declared.dtypes or REAL_TYPES))
        ]
        if not self.dtypes:
            raise self._refusal("it does not compute in float64, and dtypes= names no other type")
        self.usual_dtypes = [dtype for dtype in declared.dtypes or () if dtype in self.dtypes]
        self.usual_dtypes = self.usual_dtypes or self.dtypes[:1]
        self.detached = sorted({*declared.detached, *self._marked_results()})
        self.definition = as_op(self._plain, self.detached)
        self.is_first_order = declared.order == 1 or self._is_once_differentiable()
        self._check_results()

    def _refusal(self, why: str) -> UnavailableError:
        return UnavailableError(f"op {self.declared.name}: {why}")

    def chosen(self, choices: Sequence[int]) -> list[Any]:
        return [values[k] for values, k in zip(self.declared.attributes.values(), choices)]

    def _variants(self) -> Iterator[list[Any]]:
        """The plainest attributes, and then each other value of each."""
        plainest = [values[0] for values in self.declared.attributes.values()]
        yield plainest
        for k, values in enumerate(self.declared.attributes.values()):
            yield from ([*plainest[:k], value, *plainest[k + 1 :]] for value in values[1:])

    def _tensor(self, dtype: str, shape: list[int], data: Any) -> Tensor:
        return self._adapter.make(Given("operand", Array(dtype, shape, memoryview(data).cast("B"))))

    def example(self, dtype: str = "f64", shapes: Shapes | None = None, step: float = 0) -> Tensors:
        """Ordinary operands, which `step` moves."""
        operands = self.declared.operands
        shapes = shapes or [
            [2] * one.batched + [int(axis) if axis.isdigit() else 3 for axis in one.axes]
            for one in operands
        ]
        tensors, start = [], 0
        for one, shape in zip(operands, shapes):
            values = array.array("d", _ordinary(one, math.prod(shape), start, step))
            tensors.append(self._tensor(dtype if one.dtype == "f64" else one.dtype, shape, values))
            start += len(values)
        return tensors

    def _changes(self, function: Callable[..., Any], step: float) -> tuple[list[float], float]:
        """Of the results over a step along one direction, and what float64's rounding explains."""
        values: list[float] = []
        changes: list[float] = []
        for attributes in self._variants():
            sides = [_listed(function(*self.example(step=by), *attributes)) for by in (0, step)]
            for before, after in zip(*(map(self._adapter.read, side) for side in sides)):
                values += before.elements()
                changes += [b - a for a, b in zip(before.elements(), after.elements())]
        return changes, 2**-46 * _largest(values)

    def _computes_in_float64(self, function: Callable[..., Any]) -> bool:
        """Many kernels compute in float32, and return the type that they were given.

        Their values form a staircase, whose slopes over two steps do not agree.
        """
        results = _listed(function(*self.example(), *next(self._variants())))
        if any(self._adapter.read(y).dtype != "f64" for y in results):
            return False
        short, rounding = self._changes(function, _SHORT_STEP)
        expected = [d * _SHORT_STEP / _LONG_STEP for d in self._changes(function, _LONG_STEP)[0]]
        return (
            _largest([a - b for a, b in zip(short, expected)]) <= _largest(expected) / 10 + rounding
        )

    def _find_definition(self) -> Callable[..., Any]:
        declared = self.declared
        candidates = [declared.reference or declared.function]
        if declared.reference and self._is_torch:
            from ..engines.torch.definitions import widened

            candidates.append(widened(declared.reference))
        trouble = "computes in less than float64"
        for candidate in candidates:
            try:
                if self._computes_in_float64(as_op(candidate, ())):
                    return candidate
                changes, rounding = self._changes(as_op(candidate, ()), 0)
                if _largest(changes) > rounding:
                    trouble = "gives different results in two calls on the same operands"
            except Exception as error:
                trouble = f"fails on float64 operands ({described(error, self._path)})"
        if declared.reference:
            raise self._refusal(f"its reference {trouble}")
        raise self._refusal(
            f"it {trouble}, so its own values cannot define the right answer. Give a plain "
            "implementation with reference="
        )

    def _has_float64(self) -> bool:
        if self.declared.reference is None:
            return True
        if "f64" not in (self.declared.dtypes or REAL_TYPES):
            return False
        try:
            # A kernel that computes in 16 bits stands still over both steps.
            own, plain = (
                _largest(self._changes(function, _LONG_STEP)[0])
                for function in (self._function, as_op(self._plain, ()))
            )
            return self._computes_in_float64(self._function) and (own > 0 or plain == 0)
        except Exception:
            # If it was declared, that is for the campaign to report.
            return self.declared.dtypes is not None

    def _leaves(self) -> Tensors:
        tensors = self.example(self.usual_dtypes[0])
        return [
            x.requires_grad_() if one.dtype == "f64" and not one.constant else x
            for x, one in zip(tensors, self.declared.operands)
        ]

    def _marked_results(self) -> list[int]:
        """Those that PyTorch was told are not differentiable. With all so, that is a bug."""
        if not self._is_torch:
            return []
        marked: dict[int, bool] = {}
        for attributes in self._variants():
            try:
                results = _listed(self._function(*self._leaves(), *attributes))
            except Exception:
                continue
            for k, y in enumerate(results):
                is_marked = not y.requires_grad and any(other.requires_grad for other in results)
                marked[k] = marked.get(k, True) and is_marked
        return [k for k, is_marked in marked.items() if is_marked]

    def _is_once_differentiable(self) -> bool:
        if not self._is_torch:
            return False
        from ..engines.torch.definitions import is_once_differentiable

        leaves, attributes = self._leaves(), next(self._variants())
        return is_once_differentiable(lambda: _listed(self._function(*leaves, *attributes)), leaves)

    def _check_results(self) -> None:
        for attributes in self._variants():
            count = len(_listed(self.definition(*self.example(), *attributes)))
            if not set(range(count)) - set(self.detached):
                raise self._refusal("it returns no floating tensor that is not detached")
            try:
                own = _listed(self._function(*self.example(self.usual_dtypes[0]), *attributes))
            except Exception as error:
                raise self._refusal(
                    f"it fails on ordinary operands of {self.usual_dtypes[0]}: "
                    f"{described(error, self._path)}"
                ) from error
            if len(own) != count:
                raise self._refusal(f"it has {len(own)} results, and its reference has {count}")

    def guarded(self) -> Callable[..., Any]:
        """The op as the engine calls it, which declines what the op was not declared to take."""
        operands = self.declared.operands
        first = next(k for k, one in enumerate(operands) if one.dtype == "f64")
        lacked = [DTYPE_NAMES[dtype] for dtype in REAL_TYPES if dtype not in self.dtypes]
        function, name = self._function, self.declared.name

        def call(*arguments: Any) -> Any:
            dtype = str(arguments[first].dtype).rpartition(".")[2]
            if dtype in lacked:
                raise NotImplementedError(f"{name} does not compute in {dtype}")
            try:
                return function(*arguments)
            except Exception as error:
                # No element of a large case is known before it runs.
                if self._is_torch and not self._are_inside(arguments):
                    raise NotImplementedError(f"an operand is outside {name}'s domain") from error
                raise

        return call

    def _are_inside(self, arguments: Sequence[Any]) -> bool:
        try:
            return all(
                _is_inside(one, value)
                for one, x in zip(self.declared.operands, arguments)
                for value in self._adapter.read(x).elements()
            )
        except Exception:
            return True  # A compiler's tensors have no elements.

    def sample(
        self, shapes: Shapes, attributes: list[Any], blob: memoryview
    ) -> tuple[Shapes, bytes]:
        """The blob has the indices and masks, and then the real operands of each point."""
        dtypes = [one.dtype for one in self.declared.operands]
        sizes = [8 * math.prod(shape) for shape in shapes]
        reals = [k for k, dtype in enumerate(dtypes) if dtype == "f64"]
        start = sum(sizes) - sum(sizes[k] for k in reals)
        stride = sum(sizes) - start

        def tensors(positions: list[int], at: int) -> Tensors:
            made = []
            for k in positions:
                made.append(self._tensor(dtypes[k], shapes[k], blob[at : at + sizes[k]]))
                at += sizes[k]
            return made

        others = [k for k in range(len(dtypes)) if k not in reals]
        fixed = dict(zip(others, tensors(others, 0)))
        definition = self._traced_with(attributes)

        def function(*moved: Tensor) -> Tensors:
            given = {**fixed, **dict(zip(reals, moved))}
            return _listed(definition(*(given[k] for k in range(len(dtypes)))))

        first = self._evaluate(function, tensors(reals, start))
        found = [result.shape for result in first]
        count = (len(blob) - start) // stride
        if self._may_batch and count >= _LEAST_BATCH:
            from ..engines.torch.definitions import batched

            points = self._tensor("f64", [count, stride // 8], blob[start:])
            expected = [value for result in first for value in result.elements()]
            values = batched(function, points, [shapes[k] for k in reals], expected)
            if values is not None:
                return found, bytes(self._adapter.read(values).data)
            self._may_batch = False
        results = list(first)
        for at in range(start + stride, len(blob), stride):
            results += self._evaluate(function, tensors(reals, at))
        if [result.shape for result in results] != found * count:
            raise UnavailableError("the shape of its result depends on the values")
        return found, b"".join(result.data for result in results)

    def _traced_with(self, attributes: list[Any]) -> Callable[..., Any]:
        key = repr(attributes)
        if key not in self._traced:
            trace = getattr(self._adapter.calls, "traced", lambda function: function)
            self._traced[key] = trace(lambda *operands: self.definition(*operands, *attributes))
        return self._traced[key]

    def _evaluate(self, function: Callable[..., Tensors], operands: Tensors) -> list[Array]:
        try:
            results = function(*operands)
        except Exception as error:
            raise UnavailableError(
                f"{described(error, self._path)}\nIt must take all the shapes and values that it "
                "declares, and may give NaN where it has no value"
            ) from error
        arrays = [self._adapter.read(result) for result in results]
        for result in arrays:
            if result.dtype != "f64":
                raise UnavailableError(f"it gives {result.dtype} for operands of f64")
        return arrays
