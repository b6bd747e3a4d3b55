"""How a person writes PyTorch."""

from __future__ import annotations

import math
from typing import Any

import torch

from ...case import Array, Given, Query
from ...snippet.idiom import Idiom, optional, packed, transform_call, unpacked
from ...snippet.names import renamed
from ...source import indented, literal
from .ops import TYPES


class TorchIdiom(Idiom):
    module = "torch"
    constructor = "torch.tensor"
    untracked: tuple[str, bool] | None = ("requires_grad", False)

    def may_fork(self) -> bool:
        # With a GPU autograd has threads, as OpenMP has once it is used, which a copy would lack.
        return bool(torch.cuda.device_count() == 0) and not self.adapter.has_used_threads

    def typed(self, dtype: str) -> str:
        return "" if dtype == "f32" else f", dtype={TYPES[dtype]}"

    def always_typed(self, dtype: str) -> str:
        return f", dtype={TYPES[dtype]}"

    def placed(self) -> str:
        return "" if self.device == "cpu" or self._moves() else f", device={literal(self.device)}"

    def new(self, array: Array, more: str = "") -> str:
        source = super().new(array, more)
        # The worker makes a tensor on the CPU, and then moves it.
        return f"{source}.to({literal(self.device)})" if self._moves() else source

    def drawn(self, given: Given, more: str = "") -> str:
        source = super().drawn(given, more)
        return f"{source}.to({literal(self.device)})" if given.recipe and self._moves() else source

    def _moves(self) -> bool:
        return self.cautious and self.device != "cpu"

    def has_layout(self, layout: str) -> bool:
        return layout != "contiguous"

    def transposed(self, tensor: str, rank: int) -> str:
        turn = ".t()" if rank == 2 else f".permute({list(reversed(range(rank)))})"
        return f"{tensor}{turn}.contiguous(){turn}"

    def expanded(self, scalar: str, shape: list[int]) -> str:
        return f"{scalar}.expand({literal(shape)})"

    def tensor(self, given: Given) -> str:
        is_plain = given.layout == "contiguous"
        is_leaf = given.differentiated and not hasattr(self.adapter.calls, "vjp")
        if is_leaf and is_plain and not self._moves():
            return self.drawn(given, ", requires_grad=True")
        detached = ".detach()" * (self.cautious and not is_plain)
        return super().tensor(given) + detached + ".requires_grad_()" * is_leaf

    def implies_ones(self, shape: list[int]) -> bool:
        return math.prod(shape) == 1

    def recorded(self, query: Query) -> list[str]:
        if query.kind == "update":
            return ["with torch.no_grad():", f"    {query.wrt[0]}.add_({query.directions[0]})"]
        rest = optional(query.directions)
        rest += ", retain_graph=True" * (query.keep_graph and not query.create_graph)
        rest += ", create_graph=True" * query.create_graph
        if query.kind == "grad":
            rest += ", allow_unused=True" * self.allows_unused
            call = f"torch.autograd.grad({packed(query.of)}, {packed(query.wrt)}{rest})"
            return [f"{unpacked(query.results)} = {call}"]
        call = f"torch.autograd.backward({packed(query.of)}{rest})"
        if len(query.of) == 1:
            call = f"{query.of[0]}.backward({rest[2:]})"
        return [call, *(f"{g} = {x}.grad" for g, x in zip(query.results, query.wrt))]

    def block(self, query: Query, body: list[str]) -> list[str] | None:
        # A later query may differentiate in the primals, so they keep their names.
        duals = {name: f"d{number}" for number, name in enumerate(query.wrt)}
        pairs = zip(query.wrt, query.directions)
        lines = [f"{duals[x]} = forward_ad.make_dual({x}, {u})" for x, u in pairs]
        lines += renamed("\n".join(body), duals).splitlines()
        for result, y in zip(query.results, query.of):
            lines.append(f"{result} = forward_ad.unpack_dual({duals.get(y, y)}).tangent")
        return ["with forward_ad.dual_level():", *indented(lines)]


class CompiledIdiom(TorchIdiom):
    def __init__(self, adapter: Any, cautious: bool, expects_none: bool) -> None:
        super().__init__(adapter, cautious, expects_none)
        dialect = adapter.dialect()
        breaks = "graph-breaks" in dialect.styles
        self.compiler = f"torch.compile({{0}}{', fullgraph=True' * (not breaks)}{dialect.options})"
        if set(dialect.styles) - {"graph-breaks", "rolled-loops"}:
            self.compiler = dialect.compiled("{0}", [])


class FuncIdiom(TorchIdiom):
    untracked = None

    def implies_ones(self, shape: list[int]) -> bool:
        return not shape

    def block(self, query: Query, body: list[str]) -> None:
        return None

    def transform(self, query: Query, function: str) -> list[str]:
        return [transform_call("torch.func", query, function)]
