"""Corners of the op table that several frameworks do not have."""

from __future__ import annotations

import re
from typing import Any, Sequence

from ..op_table import Attributes, Limit

NO_AXIS_OF_SCALAR = Limit(
    (
        *("sum", "mean", "prod", "amax", "amin", "logsumexp", "var", "std", "vector_norm"),
        *("cumsum", "cumprod", "logcumsumexp", "cummax", "softmax", "log_softmax", "softmin"),
        *("typed_sum", "typed_mean", "typed_prod", "typed_cumsum", "typed_cumprod"),
    ),
    lambda operands, attributes: attributes["dim"] != [] and len(operands[0].shape) == 0,
    "an axis of a 0-d tensor",
)
NO_AVERAGING_SCATTER = Limit(
    ("index_reduce", "scatter_reduce"),
    lambda _, attributes: attributes["reduce"] == "mean",
    "a scatter that averages",
)
NO_DILATED_POOLING = Limit(
    ("max_pool1d", "max_pool2d", "max_pool3d"),
    lambda _, attributes: max(attributes["dilation"]) > 1,
    "dilated pooling",
)
NO_NORM_OF_SEVERAL_AXES = Limit(
    ("vector_norm",), lambda _, attributes: len(attributes["dim"]) > 1, "a norm of several axes"
)


def _holds_integers(x: Any) -> bool:
    return bool(re.search("int|long", str(x.dtype)))


NO_SCALED_INTEGERS = Limit(
    ("add", "sub"),
    lambda operands, attributes: attributes["alpha"] != 1 and _holds_integers(operands[1]),
    "an alpha that keeps the type of the sum with an integer operand",
)


def _has_weak_scalar(operands: list[Any], _: Attributes) -> bool:
    floats = [x for x in operands if "bool" not in str(x.dtype) and not _holds_integers(x)]
    return len({x.dtype for x in floats}) > 1 and len({x.ndim > 0 for x in floats}) > 1


NO_WEAK_SCALARS = Limit(
    (
        *("add", "sub", "mul", "div", "pow", "maximum", "minimum", "atan2", "hypot", "logaddexp"),
        *("xlogy", "xlog1py", "copysign", "fmod", "remainder", "fmax", "fmin", "where"),
        *("gt", "ge", "lt", "le", "eq", "ne", "clamp_min", "clamp_max", "logaddexp2", "dist"),
    ),
    _has_weak_scalar,
    "a 0-d tensor that gives way to the type of one with axes",
)


def no_groups(ops: Sequence[str], what: str) -> Limit:
    return Limit(ops, lambda _, attributes: attributes["groups"] > 1, what)
