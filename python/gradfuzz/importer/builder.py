"""Collects statements, and runs each as it is added, so that every tensor has a value."""

from __future__ import annotations

import math
import re
from typing import Any, Sequence

import torch

from ..adapter import Adapter, Tensor
from ..case import Call
from ..engines.torch.ops import DTYPES

_LONGEST_NAME = 48
"""Leaves room for a number, and for the prefix of a gradient's name."""
_ROLE_TYPES = {"index": torch.int64, "mask": torch.bool}
_LARGEST_INTEGER = 1 << 21


class NoMappingError(Exception):
    """This call has no equal among our ops."""


class Value:
    """A tensor of the program. One with no name is a constant that no statement has used yet."""

    def __init__(self, tensor: Tensor, name: str | None = None) -> None:
        self.tensor = tensor
        self.name = name

    @property
    def shape(self) -> list[int]:
        return list(self.tensor.shape)

    @property
    def rank(self) -> int:
        return len(self.tensor.shape)


def storable(tensor: Tensor) -> Tensor:
    """On the CPU, and in one of our types."""
    if tensor.dtype in DTYPES.values():
        return tensor.cpu()
    if tensor.is_floating_point() or tensor.is_complex():
        raise NoMappingError(f"the type {tensor.dtype}")
    return tensor.to("cpu", torch.int64)


def dtype_name(dtype: Any) -> str:
    return next((name for name, known in DTYPES.items() if known == dtype), "i64")


class Builder:
    def __init__(self, adapter: Adapter, ops: dict[str, Any]) -> None:
        """`ops` describes the op table, as the `import` request does."""
        self.ops = ops
        self.statements: list[dict[str, Any]] = []
        self.inputs: list[Value] = []
        self.stem = "v"
        """What new names start with."""
        self.module = ""
        self.dtype: Any = None
        """The real type in which the call at hand computes."""
        self._adapter = adapter
        self._names: set[str] = set()

    def fresh(self, stem: str) -> str:
        # Two underscores in a row are kept for the names of cotangents and gradients.
        stem = re.sub(r"[\W_]+", "_", stem, flags=re.ASCII)[-_LONGEST_NAME:].strip("_")
        stem = stem if stem[:1].isalpha() else "v" + stem
        name, count = stem, 1
        while name in self._names:
            name, count = f"{stem}_{count}", count + 1
        self._names.add(name)
        return name

    def add_input(self, value: Value, stem: str) -> Value:
        value.tensor = storable(value.tensor)
        value.name = self.fresh(stem)
        self.inputs.append(value)
        return value

    def name_of(self, value: Value) -> str:
        if value.name is None and value.tensor.requires_grad:
            raise NoMappingError("a result that our op does not give")
        return value.name or str(self.add_input(value, f"c_{self.stem}").name)

    def cast(self, operand: Any, dtype: Any) -> Value:
        if not isinstance(operand, Value):
            return Value(torch.tensor(operand, dtype=torch.float64).to(dtype))
        if operand.tensor.dtype == dtype:
            return operand
        if operand.name and operand.tensor.is_floating_point() and dtype.is_floating_point:
            return self.call("to", operand, dtype=dtype_name(dtype))
        return Value(operand.tensor.to(dtype))

    def call(self, op: str, /, *operands: Any, **attributes: Any) -> Value:
        (result,) = self.call_many(op, operands, attributes)
        return result

    def call_many(self, op: str, operands: Sequence[Any], given: dict[str, Any]) -> list[Value]:
        """An operand is a Value, a number, or None. Types are promoted as PyTorch does."""
        if op not in self.ops:
            raise NoMappingError(op)
        attributes = {name: self._attribute(op, name, value) for name, value in given.items()}
        values = self._operands(op, operands)
        names = [None if value is None else self.name_of(value) for value in values]
        tensors = [None if value is None else value.tensor for value in values]
        made = self._adapter.table.apply(Call([], op, False, names, attributes), tensors)
        results = [
            Value(tensor, self.fresh(self.stem))
            for tensor in (made if isinstance(made, (tuple, list)) else [made])
        ]
        self.statements.append(
            {
                "results": [result.name for result in results],
                "op": op,
                "operands": names,
                "attributes": {name: _for_json(value) for name, value in attributes.items()},
                "module": self.module,
            }
        )
        return results

    def _operands(self, op: str, operands: Sequence[Any]) -> list[Value | None]:
        specs = self.ops[op]["operands"]
        padded = [*operands, *[None] * (len(specs) - len(operands))]
        if len(padded) > len(specs) and not self.ops[op]["variadic"]:
            raise NoMappingError("too many operands")
        values: list[Value | None] = []
        for position, operand in enumerate(padded):
            spec = specs[min(position, len(specs) - 1)]
            if operand is None and not spec["optional"]:
                raise NoMappingError(f"no {spec['name']}")
            values.append(None if operand is None else self._operand(op, operand, spec["role"]))
        return values

    def _operand(self, op: str, operand: Any, role: str) -> Value:
        if role in _ROLE_TYPES:
            return self.cast(operand, _ROLE_TYPES[role])
        is_value = isinstance(operand, Value)
        if role == "constant" and is_value and operand.tensor.requires_grad:
            raise NoMappingError("a gradient that our op does not have")
        if is_value and (op == "to" or (role == "any" and not self.dtype)):
            return self.cast(operand, storable(operand.tensor).dtype)
        if not self.dtype:
            raise NoMappingError("arithmetic on integers")
        return self.cast(operand, self.dtype)

    def _attribute(self, op: str, name: str, value: Any) -> Any:
        kind = self.ops[op]["attributes"][name]
        if kind == "choice":
            if value not in self.ops[op]["choices"][name]:
                raise NoMappingError(f"{name}={value!r}")
            return value
        if kind == "integers":
            return [
                _small(item) for item in (value if isinstance(value, (list, tuple)) else [value])
            ]
        if kind == "real":
            return float(value)
        return bool(value) if kind == "flag" else _small(value)


def _small(number: Any) -> int:
    if number != int(number) or abs(number) > _LARGEST_INTEGER:
        raise NoMappingError(f"the integer {number}")
    return int(number)


def _for_json(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
