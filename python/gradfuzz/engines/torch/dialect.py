"""How a reproducer spells PyTorch."""

from __future__ import annotations

from ...adapter import Adapter
from ...case import Given
from ...reproducer.dialect import Dialect
from ...reproducer.recipes import recipe_source
from ...source import literal, nested_literal
from .ops import DTYPES


class TorchDialect(Dialect):
    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter.table, adapter.calls)
        device = adapter.device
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
        return str(DTYPES[name])

    def counters(self, trips: int) -> str:
        counters = f"torch.arange({literal(trips)})"
        return f"[trip{self._moved} for trip in {counters}]" if self._moved else counters

    def elements(self, tensor: str) -> str:
        return f"elements({tensor})"
