"""How a person writes JAX."""

from __future__ import annotations

from ...case import TYPE_NAMES, Call, Case, Query, walk
from ...snippet.idiom import Idiom, transform_call
from ...source import literal


def _has_float64(case: Case) -> bool:
    calls = [statement for statement in walk(case.statements) if isinstance(statement, Call)]
    casts = [call.attributes.get("dtype") for call in calls]
    return "f64" in [*casts, *(given.array.dtype for given in case.givens)]


class JaxIdiom(Idiom):
    module = "jnp"
    constructor = "jnp.array"
    _is_wide = False

    def setup(self, case: Case) -> list[str]:
        self._is_wide = self.cautious or _has_float64(case)
        lines = ["jax.config.update('jax_enable_x64', True)"] * self._is_wide
        if self.device != "cpu" and self.cautious:
            lines.append("jax.config.update('jax_default_matmul_precision', 'highest')")
        if self.device not in ("cpu", "cuda:0"):
            gpu = f"jax.devices('cuda')[{literal(int(self.device[5:]))}]"
            lines.append(f"jax.config.update('jax_default_device', {gpu})")
        return lines

    def typed(self, dtype: str) -> str:
        # A Python number with no type makes a weak one, which gives way to any other.
        usual = ("f64" if self._is_wide else "f32") == dtype and not self.cautious
        if dtype in ("i64", "bool"):
            return ", int" if dtype == "i64" else ", bool"
        return "" if usual else f", jnp.{TYPE_NAMES[dtype]}"

    def transform(self, query: Query, function: str) -> list[str]:
        return [transform_call("jax", query, function)]


class JitIdiom(JaxIdiom):
    compiler = "jax.jit({})"
