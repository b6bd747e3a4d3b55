"""How a person writes TensorFlow."""

from __future__ import annotations

from ...case import TYPE_NAMES, Case, Query
from ...snippet.idiom import Idiom, optional, packed
from ...source import indented, literal


class TensorFlowIdiom(Idiom):
    module = "tf"
    constructor = "tf.constant"
    inferred = ("bool",)

    def setup(self, case: Case) -> list[str]:
        if self.device in ("cpu", "cuda:0"):
            return []
        gpu = f"tf.config.list_physical_devices('GPU')[{literal(int(self.device[5:]))}]"
        return [f"tf.config.set_visible_devices({gpu}, 'GPU')"]

    def typed(self, dtype: str) -> str:
        return "" if dtype == "f32" else f", tf.{TYPE_NAMES[dtype]}"

    def always_typed(self, dtype: str) -> str:
        return f", tf.{TYPE_NAMES[dtype]}"

    def filled(self, shape: list[int], value: str, options: str) -> str:
        if value in ("0.0", "1.0"):
            return super().filled(shape, value, options)
        return f"tf.constant({value}{options}, shape={literal(shape)})"

    def implies_ones(self, shape: list[int]) -> bool:
        return True

    def block(self, query: Query, body: list[str]) -> list[str]:
        is_outer = any(line.startswith("with tf.") for line in body)
        name = "outer" if is_outer else "accumulator" if query.kind == "jvp" else "tape"
        of, wrt, results = packed(query.of), packed(query.wrt), ", ".join(query.results)
        zeros = ", unconnected_gradients='zero'" * self.cautious
        if query.kind == "jvp":
            tangents = packed(query.directions)
            return [
                f"with tf.autodiff.ForwardAccumulator({wrt}, {tangents}) as {name}:",
                *indented(body or ["pass"]),
                f"{results} = {name}.jvp({of}{zeros})",
            ]
        return [
            f"with tf.GradientTape() as {name}:",
            *indented([f"{name}.watch({wrt})", *body]),
            f"{results} = {name}.gradient({of}, {wrt}{optional(query.directions)}{zeros})",
        ]

    def element(self, tensor: str, index: str) -> str:
        # A gradient may be IndexedSlices.
        dense = f"tf.convert_to_tensor({tensor})" if self.cautious else tensor
        return f"{dense}.numpy(){index}.item()"
