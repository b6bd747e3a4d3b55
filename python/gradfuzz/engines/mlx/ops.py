"""Each op as MLX's own call. Reproducers copy the functions that the mappings name."""

from __future__ import annotations

import operator

import mlx.core as mx
import numpy as np
from mlx import nn

from ...op_table import Either, Limit, OpTable, Template, biased, scaled
from .. import shapes
from ..limits import NO_AXIS_OF_SCALAR, NO_NORM_OF_SEVERAL_AXES
from . import layers, losses, structure

_SAME_NAME = (
    *("abs", "sign", "floor", "sqrt", "rsqrt", "reciprocal", "square", "exp", "expm1", "erf"),
    *("log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "sigmoid"),
    *("logical_not", "contiguous", "ceil", "round", "trunc", "erfinv"),
)
_BINARY = {
    **{op: op for op in ("maximum", "minimum", "logaddexp", "matmul", "outer")},
    **{op: op for op in ("logical_and", "logical_or", "remainder", "kron")},
    **dict.fromkeys(("bmm", "mv", "dot"), "matmul"),
    "mul": "multiply",
    "div": "divide",
    "pow": "power",
    "atan2": "arctan2",
    "gt": "greater",
    "ge": "greater_equal",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
}
_REDUCTIONS = {
    **{op: op for op in ("sum", "mean", "prod", "logsumexp")},
    "amax": "max",
    "amin": "min",
}
_AXES = "{0}, axis={axes}, keepdims={keepdim}"

_OPS: dict[str, Template] = {
    **{op: f"mx.{op}({{0}})" for op in _SAME_NAME},
    **{f"a{op}": f"mx.arc{op}({{0}})" for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{op: f"mx.{name}({{0}}, {{1}})" for op, name in _BINARY.items()},
    **{op: f"nn.{op}({{0}})" for op in ("relu", "silu", "mish", "selu", "softsign", "hardswish")},
    "relu6": "nn.relu6({0})",
    "hardshrink": "nn.hard_shrink({0}, {lambd})",
    "softshrink": "nn.softshrink({0}, {lambd})",
    "neg": "-{0}",
    "add": scaled("{0} + {1}", "{0} + {alpha} * {1}"),
    "sub": scaled("{0} - {1}", "{0} - {alpha} * {1}"),
    "add_scalar": "{0} + {other}",
    "mul_scalar": "{0} * {other}",
    "pow_scalar": "{0} ** {whole_exponent}",
    "logsigmoid": "nn.log_sigmoid({0})",
    "leaky_relu": "nn.leaky_relu({0}, {negative_slope})",
    **{op: f"nn.{op}({{0}}, {{alpha}})" for op in ("elu", "celu")},
    "gelu": Either(
        lambda call: call.attributes["approximate"] == "tanh", "nn.gelu_approx({0})", "nn.gelu({0})"
    ),
    "softplus": "mx.where({beta} * {0} > {threshold}, {0}, nn.softplus({beta} * {0}) / {beta})",
    "clamp": "mx.clip({0}, {min}, {max})",
    "hardtanh": "nn.hard_tanh({0}, {min_val}, {max_val})",
    "prelu": "nn.prelu({0}, per_channel({1}, {0}.ndim) if {0}.ndim > 1 else {1}[0])",
    "glu": "nn.glu({0}, axis={dim})",
    "where": "mx.where({0}, {1}, {2})",
    "masked_fill": "mx.where({1}, {value}, {0})",
    "to": "{0}.astype(getattr(mx, {dtype_name}))",
    **{op: f"mx.{name}({_AXES})" for op, name in _REDUCTIONS.items()},
    **{op: f"mx.{op}({_AXES}, ddof={{correction}})" for op in ("var", "std")},
    "vector_norm": Either(
        lambda call: call.attributes["dim"],
        "mx.linalg.norm({0}, {ord}, axis={only_axis}, keepdims={keepdim})",
        "mx.linalg.norm({0}.reshape(-1), {ord})",
    ),
    **{op: f"mx.{op}({{0}}, axis={{dim}})" for op in ("cumsum", "cumprod", "logcumsumexp")},
    **{op: f"mx.{op}({{0}}, axis={{dim}})" for op in ("cummax", "cummin", "softmax")},
    **{op: f"nn.{op}({{0}}, axis={{dim}})" for op in ("log_softmax", "softmin")},
    "linear": biased("{0} @ {1}.T"),
    **dict.fromkeys(("addmm", "baddbmm"), "mx.addmm({0}, {1}, {2}, alpha={alpha}, beta={beta})"),
    "cholesky": "mx.linalg.cholesky({0})",
    **{op: f"mx.{op}({{0}}, {{diagonal}})" for op in ("tril", "triu")},
    "unsqueeze": "mx.expand_dims({0}, {dim})",
    "squeeze": "mx.squeeze({0}, {dim}) if {0}.shape[{dim}] == 1 else {0}",
    "select": "{0}[{selected}]",
    "select_at": "mx.take({0}, mx.stop_gradient({1}), axis={dim})",
    "slice": "{0}[{sliced}]",
    "transpose": "mx.swapaxes({0}, {dim0}, {dim1})",
    "permute": "mx.transpose({0}, {dims})",
    "expand": "mx.broadcast_to({0}, {size})",
    "diagonal": "mx.diagonal({0}, {offset}, {dim1}, {dim2})",
    "unflatten": "mx.unflatten({0}, {dim}, {sizes})",
    "split": "mx.split({0}, list(range(0, {0}.shape[{dim}], {split_size}))[1:], axis={dim})",
    "unbind": "mx.unstack({0}, axis={dim})",
    "clone": "mx.array({0})",
    "detach": "mx.stop_gradient({0})",
    "reshape": "{0}.reshape({shape})",
    "flatten": "mx.flatten({0}, {start_dim}, {end_dim})",
    "cat": "mx.concatenate({operands}, axis={dim})",
    "stack": "mx.stack({operands}, axis={dim})",
    "flip": "mx.flip({0}, {dims})",
    "roll": "mx.roll({0}, {shift}, axis={dim})",
    "repeat": "mx.tile({0}, {repeats})",
    "pad": "mx.pad(crop({0}, {pad}), growth({0}.ndim, {pad}), constant_values={value})",
    "repeat_interleave": "mx.repeat({0}, {repeats}, axis={dim})",
    "diff": "mx.diff({0}, {n}, axis={dim})",
    "movedim": "mx.moveaxis({0}, {source}, {destination})",
    "as_strided": "mx.as_strided({0}, {size}, {stride}, {storage_offset})",
    "fill": "mx.full({0}.shape, {value}, {0}.dtype)",
    "copy": "mx.broadcast_to({1}, {0}.shape)",
}

_IN_PLACE_OPS: dict[str, Template] = {
    "add": scaled("operator.iadd({0}, {1})", "operator.iadd({0}, {alpha} * {1})"),
    "sub": scaled("operator.isub({0}, {1})", "operator.isub({0}, {alpha} * {1})"),
    "mul": "operator.imul({0}, {1})",
    "div": "operator.itruediv({0}, {1})",
    "pow": "operator.ipow({0}, {1})",
    "add_scalar": "operator.iadd({0}, {other})",
    "mul_scalar": "operator.imul({0}, {other})",
    "pow_scalar": "operator.ipow({0}, {whole_exponent})",
    "copy": "operator.setitem({0}, ..., {1})",
    "fill": "operator.setitem({0}, ..., {value})",
    "scatter": "operator.setitem({0}, positions({1}, {dim}), {2})",
    "index_copy": "operator.setitem({0}, along({0}.ndim, {dim}, {1}), {2})",
    "index_fill": "operator.setitem({0}, along({0}.ndim, {dim}, {1}), {value})",
}

_LIMITS = [
    NO_AXIS_OF_SCALAR,
    NO_NORM_OF_SEVERAL_AXES,
    # It is documented as the maximum of its two lines.
    Limit(("leaky_relu",), lambda _, given: given["negative_slope"] > 1, "a slope above 1"),
]

TABLE = OpTable(
    namespace={
        **vars(shapes),
        **vars(layers),
        **vars(losses),
        **vars(structure),
        "mx": mx,
        "nn": nn,
        "np": np,
        "operator": operator,
    },
    ops={**_OPS, **layers.OPS, **losses.OPS, **structure.OPS},
    in_place_ops=_IN_PLACE_OPS,
    implied={"keepdim": False, "groups": 1},
    limits=[*_LIMITS, *layers.LIMITS, *losses.LIMITS, *structure.LIMITS],
)
