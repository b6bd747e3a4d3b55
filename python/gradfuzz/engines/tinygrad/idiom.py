"""How a person writes tinygrad."""

from __future__ import annotations

from ...case import DTYPE_NAMES, Array, Query
from ...snippet.idiom import Idiom, unpacked
from ...source import literal


class TinygradIdiom(Idiom):
    imports = {"Tensor": "from tinygrad import Tensor"}  # noqa: RUF012
    module = "Tensor"
    constructor = "Tensor"
    inferred = ("bool",)

    def typed(self, dtype: str) -> str:
        return "" if dtype == "f32" else f", dtype={literal(DTYPE_NAMES[dtype])}"

    def placed(self) -> str:
        return "" if self.device == "cpu" else f", device={literal(self.device.upper())}"

    def new(self, array: Array, more: str = "") -> str:
        if not self.cautious:
            return super().new(array, more)
        # A constant is folded into the kernel, where the worker's tensor is a buffer.
        data = f"Tensor({literal(array.elements())}{self.typed(array.dtype)}{self.placed()})"
        return f"{data}.reshape({literal(array.shape)}).realize()"

    def recorded(self, query: Query) -> list[str]:
        cotangents = [f", gradient={u}" for u in query.directions] or [""]
        calls = [f"{y}.gradient({', '.join(query.wrt)}{u})" for y, u in zip(query.of, cotangents)]
        total = calls[0] if len(calls) == 1 else f"map(sum, zip({', '.join(calls)}))"
        return [f"{unpacked(query.results)} = {total}"]

    def element(self, tensor: str, index: str) -> str:
        # An index on the tensor would be compiled into the kernel.
        return f"{tensor}.numpy(){index}.item()"

    def computed(self, tensor: str) -> str:
        return f"{tensor}.numpy()"
