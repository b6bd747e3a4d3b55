"""A preload that multiplies the derivatives of the ops in $WRONG_OPS by $WRONG_FACTOR.

Values stay as they are, and so do the in-place forms. It works in PyTorch, JAX and Paddle.
"""

from __future__ import annotations

import os
from typing import Any

from gradfuzz.case import Call
from gradfuzz.op_table import OpTable

OPS = os.environ["WRONG_OPS"].split(",")
FACTOR = float(os.environ["WRONG_FACTOR"])
apply = OpTable.apply


def with_wrong_derivative(table: OpTable, call: Call, operands: list[Any]) -> Any:
    result = apply(table, call, operands)
    if call.op not in OPS or call.in_place:
        return result

    def scaled(y: Any) -> Any:
        if "float" not in str(y.dtype).lower():
            return y
        constant = apply(table, Call(["y"], "detach", False, ["x"], {}), [y])
        return constant + FACTOR * (y - constant)

    return [scaled(y) for y in result] if isinstance(result, (list, tuple)) else scaled(result)


OpTable.apply = with_wrong_derivative  # type: ignore[method-assign, assignment]
