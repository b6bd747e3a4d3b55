"""How a person writes Paddle."""

from __future__ import annotations

from ...case import TYPE_NAMES, Case, Given, Query
from ...snippet.idiom import Idiom, unpacked
from ...source import literal


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"[{', '.join(names)}]"


class PaddleIdiom(Idiom):
    module = "paddle"
    constructor = "paddle.to_tensor"
    untracked: tuple[str, bool] | None = ("stop_gradient", True)

    def setup(self, case: Case) -> list[str]:
        gpu = literal(self.device.replace("cuda", "gpu"))
        return [] if self.device == "cpu" else [f"paddle.set_device({gpu})"]

    def typed(self, dtype: str) -> str:
        return "" if dtype == "f32" else f", dtype={literal(TYPE_NAMES[dtype])}"

    def transposed(self, tensor: str, rank: int) -> str:
        turn = f".transpose({list(reversed(range(rank)))})"
        return f"{tensor}{turn}.contiguous(){turn}"

    def define(self, given: Given) -> list[str]:
        tensor = self.tensor(given)
        if not given.differentiated:
            return [f"{given.name} = {tensor}"]
        if tensor.startswith(self.constructor) and not self.has_layout(given.layout):
            return [f"{given.name} = {self.drawn(given, ', stop_gradient=False')}"]
        return [f"{given.name} = {tensor}", f"{given.name}.stop_gradient = False"]

    def implies_ones(self, shape: list[int]) -> bool:
        return True

    def recorded(self, query: Query) -> list[str]:
        if query.kind == "update":
            return ["with paddle.no_grad():", f"    {query.wrt[0]}.add_({query.directions[0]})"]
        rest = f", {_listed(query.directions)}" if query.directions else ""
        creates = query.create_graph and query.kind == "grad"
        rest += ", retain_graph=True" * (query.keep_graph and not creates)
        if query.kind == "grad":
            rest += ", create_graph=True" * creates + ", allow_unused=True" * self.allows_unused
            call = f"paddle.grad({_listed(query.of)}, {_listed(query.wrt)}{rest})"
            return [f"{unpacked(query.results)} = {call}"]
        call = f"paddle.autograd.backward({_listed(query.of)}{rest})"
        if len(query.of) == 1:
            call = f"{query.of[0]}.backward({rest[2:]})"
        return [call, *(f"{g} = {x}.grad" for g, x in zip(query.results, query.wrt))]


class StaticIdiom(PaddleIdiom):
    """Outside the graph, its tensors are NumPy's."""

    module = "np"
    constructor = "np.array"

    def setup(self, case: Case) -> list[str]:
        return ["paddle.enable_static()", *super().setup(case)]

    def typed(self, dtype: str) -> str:
        return "" if dtype == "f64" else f", {literal(TYPE_NAMES[dtype])}"

    def always_typed(self, dtype: str) -> str:
        return self.typed(dtype)

    def define(self, given: Given) -> list[str]:
        name, (dtype, shape, _) = given.name, given.array
        data = f"paddle.static.data({name!r}, {literal(shape)}, {literal(TYPE_NAMES[dtype])})"
        return [f"{name} = {data}", *[f"{name}.stop_gradient = False"] * given.differentiated]

    def run(self, givens: list[Given], body: list[str], wanted: list[str]) -> list[str]:
        lines = super().run(givens, body, wanted)
        if self.expects_none:
            # A missing gradient shows as the graph is built, and cannot be fetched.
            return lines
        feed = ", ".join(f"{given.name!r}: {self.tensor(given)}" for given in givens)
        fetch = f"paddle.static.Executor().run(feed=feed, fetch_list=[{', '.join(wanted)}])"
        return [*lines, f"feed = {{{feed}}}", f"{unpacked(wanted)} = {fetch}"]

    def recorded(self, query: Query) -> list[str]:
        rest = f", {_listed(query.directions)}" if query.directions else ""
        call = f"paddle.static.gradients({_listed(query.of)}, {_listed(query.wrt)}{rest})"
        return [f"{unpacked(query.results)} = {call}"]
