"""Each op as MLX's own call. The functions here only fit shapes, and reproducers copy them."""

from __future__ import annotations

import math
import operator

import mlx.core as mx
import numpy as np
from mlx import nn

from ...adapter import Tensor
from ...op_table import Either, Limit, OpTable, Template, biased, scaled
from .. import shapes
from ..limits import (
    NO_AXIS_OF_SCALAR,
    NO_DILATED_POOLING,
    NO_NORM_OF_SEVERAL_AXES,
)
from ..shapes import Ints, coordinates, counted, pool_widths


def convolve(x: Tensor, weight: Tensor, bias: Tensor, **options: object) -> Tensor:
    """MLX has the channels last."""
    y = mx.conv_general(mx.moveaxis(x, 1, -1), mx.moveaxis(weight, 1, -1), **options)
    return mx.moveaxis(y if bias is None else y + bias, -1, 1)


def pool(layers: list[Tensor], x: Tensor, kernel: Ints, stride: Ints) -> Tensor:
    layer = layers[len(kernel) - 1](tuple(kernel), tuple(stride))
    return mx.moveaxis(layer(mx.moveaxis(x, 1, -1)), -1, 1)


def max_pool(x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool) -> Tensor:
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    padded = mx.pad(x, widths, constant_values=-math.inf)
    return pool([nn.MaxPool1d, nn.MaxPool2d], padded, kernel, stride)


def avg_pool(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool, count_padding: bool
) -> Tensor:
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    ones = mx.array(counted(x.shape, padding, widths, count_padding), x.dtype)
    layers = [nn.AvgPool1d, nn.AvgPool2d]
    return pool(layers, mx.pad(x, widths), kernel, stride) / pool(layers, ones, kernel, stride)


def layer_norm(x: Tensor, shape: Ints, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """mx.fast.layer_norm takes one axis."""
    weight, bias = (v if v is None else v.reshape(-1) for v in (weight, bias))
    return mx.fast.layer_norm(x.reshape(-1, math.prod(shape)), weight, bias, eps).reshape(x.shape)


def batch_norm(x: Tensor, vectors: list[Tensor], eps: float) -> Tensor:
    mean, variance, weight, bias = vectors
    layer = nn.BatchNorm(x.shape[1], eps, track_running_stats=mean is not None)
    layer.weight = mx.ones(x.shape[1], x.dtype) if weight is None else weight
    layer.bias = mx.zeros(x.shape[1], x.dtype) if bias is None else bias
    if mean is not None:
        layer.running_mean, layer.running_var = mean, variance
        layer.eval()
    y = mx.moveaxis(x, 1, -1)
    return mx.moveaxis(layer(y.reshape(-1, x.shape[1])).reshape(y.shape), -1, 1)


def positions(index: Tensor, axis: int) -> tuple[Tensor, ...]:
    return tuple(map(mx.array, coordinates(index, axis)))


def assigned(x: Tensor, where: object, source: Tensor) -> Tensor:
    y = mx.array(x)
    y[where] = source
    return y


_SAME_NAME = (
    *("abs", "sign", "floor", "sqrt", "rsqrt", "reciprocal", "square", "exp", "expm1", "erf"),
    *("log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "sigmoid"),
    *("logical_not", "contiguous"),
)
_BINARY = {
    **{op: op for op in ("maximum", "minimum", "logaddexp", "matmul", "outer")},
    **{op: op for op in ("logical_and", "logical_or")},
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
_CONVOLUTION = (
    "convolve({0}, {1}, {2}, stride={stride}, padding={padding}, kernel_dilation={dilation}"
    ", groups={groups})"
)
_POOL = "{0}, {kernel_size}, {stride}, {padding}, {ceil_mode}"

_OPS: dict[str, Template] = {
    **{op: f"mx.{op}({{0}})" for op in _SAME_NAME},
    **{f"a{op}": f"mx.arc{op}({{0}})" for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{op: f"mx.{name}({{0}}, {{1}})" for op, name in _BINARY.items()},
    **{op: f"nn.{op}({{0}})" for op in ("relu", "silu", "mish", "selu", "softsign", "hardswish")},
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
    **{op: f"mx.{op}({{0}}, axis={{dim}})" for op in ("cummax", "softmax")},
    "log_softmax": "nn.log_softmax({0}, axis={dim})",
    "linear": biased("{0} @ {1}.T"),
    "addmm": "mx.addmm({0}, {1}, {2}, alpha={alpha}, beta={beta})",
    "cholesky": "mx.linalg.cholesky({0})",
    **{op: f"mx.{op}({{0}}, {{diagonal}})" for op in ("tril", "triu")},
    **dict.fromkeys(("conv1d", "conv2d"), _CONVOLUTION),
    **dict.fromkeys(("max_pool1d", "max_pool2d"), f"max_pool({_POOL})"),
    **dict.fromkeys(("avg_pool1d", "avg_pool2d"), f"avg_pool({_POOL}, {{count_include_pad}})"),
    "layer_norm": "layer_norm({0}, {normalized_shape}, {1}, {2}, {eps})",
    "batch_norm": "batch_norm({0}, [{1}, {2}, {3}, {4}], {eps})",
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
    "fill": "mx.full({0}.shape, {value}, {0}.dtype)",
    "copy": "mx.broadcast_to({1}, {0}.shape)",
    "gather": "mx.take_along_axis(cropped({0}, {1}, {dim}), {1}, axis={dim})",
    "index_select": "mx.take({0}, {1}, axis={dim})",
    "scatter": "assigned({0}, positions({1}, {dim}), {2})",
    "scatter_add": "{0}.at[positions({1}, {dim})].add({2})",
    "index_add": "{0}.at[along({0}.ndim, {dim}, {1})].add({alpha} * {2})",
    "put": Either(
        lambda call: call.attributes["accumulate"],
        "{0}.reshape(-1).at[{1}].add({2}).reshape({0}.shape)",
        "assigned({0}.reshape(-1), {1}, {2}).reshape({0}.shape)",
    ),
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
}

_LIMITS = [
    NO_AXIS_OF_SCALAR,
    NO_DILATED_POOLING,
    NO_NORM_OF_SEVERAL_AXES,
    # It is documented as the maximum of its two lines.
    Limit(("leaky_relu",), lambda _, given: given["negative_slope"] > 1, "a slope above 1"),
]

TABLE = OpTable(
    namespace={**vars(shapes), **globals(), "np": np, "operator": operator},
    ops=_OPS,
    in_place_ops=_IN_PLACE_OPS,
    implied={"keepdim": False, "groups": 1},
    limits=_LIMITS,
)
