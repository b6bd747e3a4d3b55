"""How a person writes MLX."""

from __future__ import annotations

from ...case import TYPE_NAMES, Case, Query
from ...snippet.idiom import Idiom, gradient_call, tupled
from ...source import literal


class MlxIdiom(Idiom):
    module = "mx"
    constructor = "mx.array"
    inferred = ("bool",)

    def setup(self, case: Case) -> list[str]:
        # Where there is a GPU it is the default, and it has no float64.
        is_cpu = self.device == "cpu"
        device = "mx.cpu" if is_cpu else f"mx.Device(mx.gpu, {literal(int(self.device[5:]))})"
        return [f"mx.set_default_device({device})", *["mx.disable_compile()"] * self.cautious]

    def typed(self, dtype: str) -> str:
        return "" if dtype == "f32" else f", mx.{TYPE_NAMES[dtype].replace('bool', 'bool_')}"

    def always_typed(self, dtype: str) -> str:
        return self.typed(dtype) or ", mx.float32"

    def transposed(self, tensor: str, rank: int) -> str:
        return f"mx.contiguous({tensor}.T).T"

    def transform(self, query: Query, function: str) -> list[str]:
        if not query.directions:
            return [gradient_call("mx", query, function)]
        arguments = f"{function}, [{', '.join(query.wrt)}], [{', '.join(query.directions)}]"
        name = "jvp" if query.kind == "jvp" else "vjp"
        return [f"_, {tupled(query.results)} = mx.{name}({arguments})"]
