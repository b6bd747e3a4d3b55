"""Each op as tinygrad's own call. The functions here only fit shapes; reproducers copy them."""

from __future__ import annotations

import tinygrad

from ...adapter import Tensor
from ...op_table import Either, OpTable, Template, scaled
from .. import shapes
from ..shapes import along, batch_axes


def batch_norm(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> Tensor:
    if mean is None:
        variance, mean = x.var_mean(batch_axes(x.ndim), correction=0)
    return x.batchnorm(weight, bias, mean, (variance + eps).rsqrt())


def index_add(x: Tensor, axis: int, index: Tensor, source: Tensor) -> Tensor:
    spread = index.reshape([index.shape[0]] + [1] * (x.ndim - 1 - axis % x.ndim))
    return x.scatter_reduce(axis, spread.expand(source.shape), source, "sum")


def unbind(x: Tensor, axis: int) -> list[Tensor]:
    return [x[along(x.ndim, axis, index)] for index in range(x.shape[axis])]


_UNARY = (
    *("neg", "abs", "sign", "floor", "sqrt", "rsqrt", "reciprocal", "square", "exp", "exp2"),
    *("log", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    *("asinh", "acosh", "atanh", "erf", "relu", "sigmoid", "logsigmoid", "silu", "mish", "selu"),
    *("softsign", "hardsigmoid", "hardswish", "logical_not", "clone", "contiguous", "detach"),
)
_OPERATORS = {
    "mul": "*",
    "div": "/",
    "pow": "**",
    "matmul": "@",
    "logical_and": "&",
    "logical_or": "|",
    "gt": ">",
    "ge": ">=",
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
}
_REDUCTIONS = {
    **{op: op for op in ("sum", "mean", "prod", "logsumexp")},
    "amax": "max",
    "amin": "min",
}
_AXES = "axis={axes}, keepdim={keepdim}"
_WINDOW = "stride={stride}, padding={padding}"
_POOL = f"tuple({{kernel_size}}), {_WINDOW}, ceil_mode={{ceil_mode}}"

_OPS: dict[str, Template] = {
    **{op: f"{{0}}.{op}()" for op in _UNARY},
    **{op: f"{{0}} {sign} {{1}}" for op, sign in _OPERATORS.items()},
    **{op: f"{{0}}.{op}({{1}})" for op in ("maximum", "minimum", "logaddexp")},
    "add": scaled("{0} + {1}", "{0} + {alpha} * {1}"),
    "sub": scaled("{0} - {1}", "{0} - {alpha} * {1}"),
    "add_scalar": "{0} + {other}",
    "mul_scalar": "{0} * {other}",
    "pow_scalar": "{0} ** {whole_exponent}",
    "lerp": "{0}.lerp({1}, {2})",
    "leaky_relu": "{0}.leaky_relu({negative_slope})",
    **{op: f"{{0}}.{op}({{alpha}})" for op in ("elu", "celu")},
    "gelu": "{0}.gelu(approximate={approximate})",
    "softplus": "({beta} * {0} > {threshold}).where({0}, {0}.softplus({beta}))",
    "clamp": "{0}.clamp({min}, {max})",
    "hardtanh": "{0}.hardtanh({min_val}, {max_val})",
    "where": "{0}.where({1}, {2})",
    "masked_fill": "{0}.masked_fill({1}, {value})",
    "to": "{0}.cast({dtype_name})",
    **{op: f"{{0}}.{name}({_AXES})" for op, name in _REDUCTIONS.items()},
    **{op: f"{{0}}.{op}({_AXES}, correction={{correction}})" for op in ("var", "std")},
    **{op: f"{{0}}.{op}({{dim}})" for op in ("cumsum", "cumprod", "logcumsumexp")},
    **{op: f"{{0}}.{op}({{dim}})" for op in ("softmax", "log_softmax", "squeeze", "unsqueeze")},
    "cummax": "{0}.cummax({dim})[0]",
    "linear": "{0}.linear({1}.T, {2})",
    "outer": "tinygrad.Tensor.einsum('i,j->ij', {0}, {1})",
    **{op: f"{{0}}.{op}({{diagonal}})" for op in ("tril", "triu")},
    **dict.fromkeys(
        ("conv1d", "conv2d"),
        f"{{0}}.conv2d({{1}}, {{2}}, {_WINDOW}, dilation={{dilation}}, groups={{groups}})",
    ),
    **dict.fromkeys(
        ("max_pool1d", "max_pool2d"), f"{{0}}.max_pool2d({_POOL}, dilation={{dilation}})"
    ),
    **dict.fromkeys(
        ("avg_pool1d", "avg_pool2d"),
        f"{{0}}.avg_pool2d({_POOL}, count_include_pad={{count_include_pad}})",
    ),
    "layer_norm": "affine({0}.layernorm(last_axes({normalized_shape}), {eps}), {1}, {2})",
    "batch_norm": "batch_norm({0}, {1}, {2}, {3}, {4}, {eps})",
    "select": "{0}[{selected}]",
    "select_at": "{0}[along({0}.ndim, {dim}, {1})]",
    "slice": "{0}[{sliced}]",
    "transpose": "{0}.transpose({dim0}, {dim1})",
    "permute": "{0}.permute({dims})",
    "expand": "{0}.expand({size})",
    "diagonal": "{0}.diagonal({offset}, {dim1}, {dim2})",
    "unflatten": "{0}.unflatten({dim}, tuple({sizes}))",
    "unfold": "{0}.unfold({dimension}, {size}, {step})",
    "split": "{0}.split({split_size}, {dim})",
    "unbind": "unbind({0}, {dim})",
    "reshape": "{0}.reshape({shape})",
    "flatten": "{0}.flatten({start_dim}, {end_dim})",
    "cat": "tinygrad.Tensor.cat(*{operands}, dim={dim})",
    "stack": "tinygrad.Tensor.stack(*{operands}, dim={dim})",
    "flip": "{0}.flip({dims})",
    "roll": "{0}.roll({shift}, {dim})",
    "repeat": "{0}.repeat({repeats})",
    "pad": "{0}.pad({pad}, value={value})",
    "fill": "{0}.full_like({value})",
    "copy": "{1}.expand({0}.shape)",
    "gather": "{0}.gather({dim}, {1})",
    "index_select": "{0}[along({0}.ndim, {dim}, {1})]",
    "scatter": "{0}.scatter({dim}, {1}, {2})",
    "scatter_add": "{0}.scatter_reduce({dim}, {1}, {2}, 'sum')",
    "index_add": "index_add({0}, {dim}, {1}, {alpha} * {2})",
    "put": Either(
        lambda call: call.attributes["accumulate"],
        "{0}.flatten().scatter_reduce(0, {1}.flatten(), {2}.flatten(), 'sum').reshape({0}.shape)",
        "{0}.flatten().scatter(0, {1}.flatten(), {2}.flatten()).reshape({0}.shape)",
    ),
}

TABLE = OpTable(
    namespace={**vars(shapes), **globals(), "tinygrad": tinygrad},
    ops=_OPS,
    implied={"keepdim": False, "ceil_mode": False, "groups": 1},
)
