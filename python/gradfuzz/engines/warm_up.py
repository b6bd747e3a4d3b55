"""Small cases that make an engine load its libraries, which takes longer than a case may."""

from __future__ import annotations

import struct

from ..adapter import Adapter
from ..case import Array, Call, Case, Given, Query
from ..reply import Reply

_WINDOW = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "groups": 1}
# These load cuBLAS, cuDNN and cuSOLVER. Each gives a result of its operands' shape.
_CALLS = (
    Call(["y"], "matmul", False, ["a", "b"], {}),
    Call(["y"], "conv2d", False, ["a", "b", None], _WINDOW),
    Call(["y"], "inv", False, ["a"], {}),
)


def _ones(name: str, differentiated: bool) -> Given:
    data = memoryview(bytearray(struct.pack("<d", 1)))
    return Given(name, Array("f32", [1, 1, 1, 1], data), differentiated=differentiated)


def _case_of(call: Call) -> Case:
    inputs, directions = [_ones("a", True), _ones("b", True)], [_ones("u", False)]
    gradient = Query("grad", ["y"], ["a", "b"], ["u"], ["g", "h"])
    return Case(inputs, [call], ["y"], directions, [gradient])


def one_call(op: str) -> Case:
    """Of an op with one operand and no attribute."""
    return _case_of(Call(["y"], op, False, ["a"], {}))


def warm_up(adapter: Adapter) -> list[Reply]:
    """For a GPU. A call that fails here fails in a case too, where it is reported."""
    return [adapter.run(_case_of(call)) for call in _CALLS]
