"""Tensors in and out through NumPy, for an adapter whose `calls` has `tensor` and `to_numpy`."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from .adapter import Adapter, Tensor
from .case import COMPLEX_NAMES, DTYPE_NAMES, TYPE_NAMES, Array, Given
from .reproducer.dialect import Dialect
from .reproducer.recipes import recipe_source
from .source import literal, nested_literal


def _wrappers(calls: object, given: Given) -> list[tuple[str, list[list[int]]]]:
    """The functions of `calls` that a new tensor passes through, with their further arguments."""
    wanted = [(given.layout, given.layout_arguments), ("leaf" if given.differentiated else "", [])]
    return [(name, rest) for name, rest in wanted if hasattr(calls, name)]


def _wide_type(dtype: str) -> str:
    return "<c16" if dtype in COMPLEX_NAMES else "<f8"


class NumpyAdapter(Adapter):
    imports: dict[str, str]
    """For each module that `calls` and the mappings name, the line that imports it."""
    dtypes = tuple(DTYPE_NAMES)

    def make(self, given: Given) -> Tensor:
        dtype, shape, data = given.array
        elements = np.frombuffer(data, _wide_type(dtype)).reshape(shape)
        tensor = self.calls.tensor(elements, TYPE_NAMES[dtype])
        for name, rest in _wrappers(self.calls, given):
            tensor = getattr(self.calls, name)(tensor, *rest)
        return tensor

    def dtype_name(self, tensor: Tensor) -> str:
        return str(getattr(tensor.dtype, "name", tensor.dtype)).rpartition(".")[2].lower()

    def read(self, tensor: Tensor) -> Array:
        name = self.dtype_name(tensor)
        short = [key for key, value in TYPE_NAMES.items() if value == name]
        if not short:
            raise TypeError(f"a result has the type {name}")
        doubles = np.asarray(self.calls.to_numpy(tensor), dtype=_wide_type(short[0]))
        return Array(short[0], list(doubles.shape), memoryview(doubles.tobytes()))

    def counters(self, trips: int) -> Iterable[Tensor]:
        return [self.calls.tensor(trip, "int64") for trip in range(trips)]

    def dialect(self) -> Dialect:
        return _NumpyDialect(self)


class _NumpyDialect(Dialect):
    def __init__(self, adapter: NumpyAdapter) -> None:
        super().__init__(adapter.table, adapter.calls)
        self.imports = {"np": "import numpy as np", **adapter.imports}
        self.device = adapter.device
        self.styles = adapter.case_styles
        self._has_complex = "c64" in adapter.dtypes
        self.setup = [f"configure({literal(adapter.device)})"]

    def tensor(self, given: Given) -> str:
        array = given.array
        data = nested_literal(array) if array.data else f"np.zeros({literal(array.shape)})"
        if given.recipe:
            data = recipe_source(array, given.recipe)
        dtype = "" if array.dtype == "f64" else f", {literal(TYPE_NAMES[array.dtype])}"
        source = f"tensor({data}{dtype})"
        for name, rest in _wrappers(self.calls, given):
            source = f"{name}({', '.join([source, *map(literal, rest)])})"
        return source

    def dtype(self, name: str) -> str:
        return f"tensor(0, {literal(TYPE_NAMES[name])}).dtype"

    def counters(self, trips: int) -> str:
        return f"[tensor(trip, 'int64') for trip in range({literal(trips)})]"

    def elements(self, tensor: str) -> str:
        return f"to_numpy({tensor}).ravel(){'.view(float)' * self._has_complex}.tolist()"
