"""A user's function and arguments, as a function of the differentiated tensors alone."""

from __future__ import annotations

import sys
from typing import Any, Callable, Sequence

import numpy as np

from .framework import BITS, Data, Framework, Tensor, Tensors


def framework_of(arguments: Sequence[Any]) -> Framework:
    """Only one that is already imported can have made the arguments."""
    candidates: list[Framework] = []
    if "torch" in sys.modules:
        from .for_torch import Torch

        candidates.append(Torch())
    if "paddle" in sys.modules:
        from .for_paddle import Paddle

        candidates.append(Paddle())
    # Last, as it also takes NumPy's arrays.
    if "jax" in sys.modules:
        from .for_jax import Jax

        candidates.append(Jax())
    for framework in candidates:
        if next(framework.tensors_in(arguments), None) is not None:
            return framework
    raise TypeError("no input is a tensor of PyTorch, JAX or Paddle")


class Subject:
    def __init__(
        self, function: Callable[..., Any], arguments: Sequence[Any], wrt: Sequence[int] | None
    ) -> None:
        if not callable(function):
            raise TypeError(f"the first argument is a {type(function).__name__}, not a function")
        self.last_error: Exception | None = None
        self._function = function
        self._arguments = arguments
        self._framework = framework_of(arguments)
        self._names: list[str] = []
        self._tensors: Tensors = []
        positions = []
        for position, argument in enumerate(arguments):
            for path, tensor in self._framework.tensors_in(argument):
                positions.append(position)
                self._names.append(f"input {position}{path}")
                self._tensors.append(tensor)
        self._varied = self._choose(positions, wrt)
        self._output_names: list[str] = []

    def _choose(self, positions: list[int], wrt: Sequence[int] | None) -> list[int]:
        framework = self._framework
        every = range(len(self._tensors))
        marked = [i for i in every if framework.wants_gradient(self._tensors[i])]
        floating = [i for i in every if framework.dtype(self._tensors[i])]
        if wrt is not None:
            for position in set(wrt) - {positions[i] for i in floating}:
                raise ValueError(f"wrt names input {position}, which has no floating tensor")
            return [i for i in floating if positions[i] in wrt]
        for i in set(marked) - set(floating):
            kind = framework.type_name(self._tensors[i])
            raise TypeError(f"{self._names[i]} is {kind}, which cannot be differentiated here")
        if not floating:
            raise TypeError("no input is a tensor of float64, float32, float16 or bfloat16")
        return marked or floating

    def _data(self, tensor: Tensor, name: str = "") -> Data:
        return Data(self._framework.dtype(tensor) or "f64", self._framework.read(tensor), name)

    def inputs(self) -> list[Data]:
        return [self._data(self._tensors[i], self._names[i]) for i in self._varied]

    def _call(self, x: Tensors, widening: str | None) -> Tensors:
        framework = self._framework
        varied = dict(zip(self._varied, x))
        tensors = []
        for i, given in enumerate(self._tensors):
            dtype = framework.dtype(given)
            is_narrow = dtype and widening and BITS[dtype] < BITS[widening]
            tensors.append(
                framework.argument(varied.get(i, given), given, widening if is_narrow else None)
            )
        result = self._function(*framework.with_tensors(self._arguments, iter(tensors)))
        outputs = []
        for path, tensor in framework.tensors_in(result):
            if "complex" in framework.type_name(tensor):
                raise TypeError(f"output{path} is complex; return its real and imaginary parts")
            if framework.dtype(tensor):
                outputs.append((f"output{path}", tensor))
        self._output_names = [name for name, _ in outputs]
        return [tensor for _, tensor in outputs]

    def answer(self, request: str, groups: list[list[Data]], widening: str | None) -> list[Data]:
        framework = self._framework
        has_float64 = "f64" in (widening, *map(framework.dtype, self._tensors))

        def function(x: Tensors) -> Tensors:
            return self._call(x, widening)

        with framework.scope(has_float64):
            x = [framework.make(data, self._tensors[i]) for data, i in zip(groups[0], self._varied)]
            if request == "values":
                y = framework.values(function, x)
                return list(map(self._data, y, self._output_names))
            if request == "gradient":
                results, of = framework.gradient(function, x, groups[1]), groups[0]
            else:
                results, of = framework.second(function, x, *groups[1:]), groups[0] + groups[1]
            return [
                Data(data.dtype, np.zeros_like(data.elements)) if g is None else self._data(g)
                for g, data in zip(results, of)
            ]
