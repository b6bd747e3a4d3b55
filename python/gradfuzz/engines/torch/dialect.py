"""How a reproducer spells PyTorch."""

from __future__ import annotations

from ...adapter import Adapter
from ...case import Given, Statement
from ...reproducer.dialect import Dialect
from ...reproducer.recipes import recipe_source
from ...source import literal, nested_literal
from . import style_calls
from .ops import TYPES

# A case has at most one of these styles.
_COMPILERS = {
    "graph-breaks": "compiled_in_pieces",
    "custom-function": "compiled_custom_function",
    "func-grad": "compiled_func_grad",
    "compiled-autograd": "compiled_autograd",
}


class TorchDialect(Dialect):
    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter.table, adapter.calls)
        device = self.device = adapter.device
        self.styles = adapter.case_styles
        self.imports = {
            "np": "import numpy as np",
            "torch": "import torch",
            "F": "import torch.nn.functional as F",
            "forward_ad": "from torch.autograd import forward_ad",
            "checkpointing": "from torch.utils import checkpoint as checkpointing",
        }
        is_plain = device == "cpu" and not adapter.preloads
        self.setup = ["torch.set_num_threads(1)" if is_plain else f"configure({literal(device)})"]
        # As in the worker, a tensor is made on the CPU and then moved.
        self._moved = "" if device == "cpu" else f".to({literal(device)})"

    def tensor(self, given: Given) -> str:
        array = given.array
        options = f"dtype={self.dtype(array.dtype)}"
        plain = given.layout == "contiguous" and not self._moved
        is_leaf = given.differentiated and not self.has("vjp")
        if is_leaf and plain:
            options += ", requires_grad=True"
        elements = array.elements()
        # Compared as text, which tells -0 from 0.
        if given.recipe:
            source = f"torch.tensor({recipe_source(array, given.recipe)}, {options})"
        elif not elements or (len(elements) > 4 and len(set(map(repr, elements))) == 1):
            fill = literal(elements[0] if elements else 0)
            source = f"torch.full({literal(array.shape)}, {fill}, {options})"
        else:
            source = f"torch.tensor({nested_literal(array)}, {options})"
        source += self._moved
        if given.layout != "contiguous":
            source = f"{given.layout}({', '.join([source, *map(literal, given.layout_arguments)])})"
        return source + ".requires_grad_()" if is_leaf and not plain else source

    def dtype(self, name: str) -> str:
        return str(TYPES[name])

    def counters(self, trips: int) -> str:
        counters = f"torch.arange({literal(trips)})"
        return f"[trip{self._moved} for trip in {counters}]" if self._moved else counters

    def elements(self, tensor: str) -> str:
        return f"elements({tensor})"


class CompiledDialect(TorchDialect):
    def __init__(self, adapter: Adapter, backend: str) -> None:
        super().__init__(adapter)
        self.options = "" if backend == "inductor" else f", backend={literal(backend)}"

    def namespace(self) -> dict[str, object]:
        return {**vars(style_calls), **super().namespace()}

    def compiled(self, function: str, examples: list[str]) -> str:
        compiler = next((_COMPILERS[one] for one in self.styles if one in _COMPILERS), "compiled")
        is_dynamic = "dynamic-shapes" in self.styles
        source = f"{compiler}({function}{self.options}{', dynamic=True' * is_dynamic})"
        if is_dynamic:
            source = f"after_another_size({source}, {function})"
        return f"called_twice({source})" if "called-twice" in self.styles else source

    def statements(self, statements: list[Statement], nested: bool = False) -> list[str]:
        if nested or "graph-breaks" not in self.styles:
            return super().statements(statements, nested)
        lines: list[str] = []
        for statement in statements:
            # So a graph writes to its input, and to what an earlier graph has saved.
            if lines and (statement is statements[-1] or getattr(statement, "in_place", False)):
                lines.append("torch._dynamo.graph_break()")
            lines += super().statements([statement])
        return lines
