"""Each op as TensorFlow's own call. The functions here only fit shapes; reproducers copy them."""

from __future__ import annotations

import math

import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from ...adapter import Tensor
from ...op_table import Either, Limit, OpTable, Template, scaled
from .. import shapes
from ..limits import (
    NO_AXIS_OF_SCALAR,
    NO_DILATED_POOLING,
    NO_NORM_OF_SEVERAL_AXES,
)
from ..shapes import Ints, batch_axes, coordinates, counted, per_channel, pool_widths


def as_images(x: Tensor) -> Tensor:
    """With two spatial axes and the channels last, the one layout that the CPU has."""
    return tf.transpose(x if len(x.shape) == 4 else x[:, :, None], [0, 2, 3, 1])


def from_images(images: Tensor, rank: int) -> Tensor:
    x = tf.transpose(images, [0, 3, 1, 2])
    return x if rank == 4 else x[:, :, 0]


def planar(sizes: Ints, filler: int) -> list[int]:
    return [filler] * (2 - len(sizes)) + list(sizes)


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, stride: Ints, padding: Ints, dilation: Ints
) -> Tensor:
    filters = tf.transpose(as_images(weight), [1, 2, 3, 0])
    pairs = [[width, width] for width in [0, *planar(padding, 0), 0]]
    y = tf.nn.conv2d(as_images(x), filters, planar(stride, 1), pairs, "NHWC", planar(dilation, 1))
    return from_images(y if bias is None else tf.nn.bias_add(y, bias), len(x.shape))


def pool(function: Tensor, x: Tensor, kernel: Ints, stride: Ints) -> Tensor:
    pooled = function(as_images(x), planar(kernel, 1), planar(stride, 1), "VALID")
    return from_images(pooled, len(x.shape))


def max_pool(x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool) -> Tensor:
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    return pool(tf.nn.max_pool2d, tf.pad(x, widths, constant_values=-math.inf), kernel, stride)


def avg_pool(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool, count_padding: bool
) -> Tensor:
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    ones = tf.constant(counted(x.shape, padding, widths, count_padding), x.dtype)
    share = pool(tf.nn.avg_pool2d, ones, kernel, stride)
    return pool(tf.nn.avg_pool2d, tf.pad(x, widths), kernel, stride) / share


def layer_norm(x: Tensor, axes: Ints, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, axes, keepdims=True), bias, weight, eps)


def batch_norm(x: Tensor, vectors: list[Tensor], eps: float) -> Tensor:
    rank = len(x.shape)
    mean, variance, weight, bias = [v if v is None else per_channel(v, rank) for v in vectors]
    if mean is None:
        mean, variance = tf.nn.moments(x, batch_axes(rank), keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, bias, weight, eps)


def unbiased(variance: Tensor, x: Tensor) -> Tensor:
    count = math.prod(x.shape) // math.prod(variance.shape)
    return variance * count / (count - 1)


def positions(index: Tensor, axis: int) -> Tensor:
    """For each element of the index, the whole position that it names."""
    return tf.stack([tf.cast(one, tf.int64) for one in coordinates(index, axis)], axis=-1)


def index_add(x: Tensor, axis: int, index: Tensor, source: Tensor) -> Tensor:
    spread = index[(slice(None),) + (None,) * (len(x.shape[axis:]) - 1)]
    return tf.tensor_scatter_nd_add(
        x, positions(tf.broadcast_to(spread, source.shape), axis), source
    )


def put(scatter: Tensor, x: Tensor, index: Tensor, source: Tensor) -> Tensor:
    flat = scatter(tf.reshape(x, [-1]), tf.reshape(index, [-1, 1]), tf.reshape(source, [-1]))
    return tf.reshape(flat, x.shape)


def tile(x: Tensor, repeats: Ints) -> Tensor:
    return tf.tile(x[(None,) * (len(repeats) - len(x.shape)) + (...,)], repeats)


def unfold(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    axis %= len(x.shape)
    return tnp.moveaxis(tf.signal.frame(x, size, step, axis=axis), axis + 1, -1)


_SAME_NAME = (
    *("abs", "sign", "floor", "sqrt", "rsqrt", "reciprocal", "square", "exp", "expm1", "log"),
    *("log1p", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh"),
    *("acosh", "atanh", "erf", "erfc", "sigmoid", "softsign", "logical_not"),
)
_BINARY = {
    **{op: op for op in ("pow", "maximum", "minimum", "atan2", "xlogy")},
    **{op: op for op in ("logical_and", "logical_or")},
    "mul": "multiply",
    "div": "divide",
    "eq": "equal",
    "ne": "not_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "lt": "less",
    "le": "less_equal",
}
_REDUCTIONS = {
    **{op: op for op in ("sum", "mean", "prod", "logsumexp")},
    "amax": "max",
    "amin": "min",
}
_AXES = "{0}, axis={axes}, keepdims={keepdim}"

_OPS: dict[str, Template] = {
    **{op: f"tf.math.{op}({{0}})" for op in _SAME_NAME},
    **{op: f"tnp.{op}({{0}})" for op in ("exp2", "log2", "log10", "sinc")},
    **{op: f"tf.nn.{op}({{0}})" for op in ("relu", "silu", "selu")},
    **{op: f"tf.math.{name}({{0}}, {{1}})" for op, name in _BINARY.items()},
    **{op: f"tnp.{op}({{0}}, {{1}})" for op in ("hypot", "logaddexp", "outer")},
    "neg": "-{0}",
    "add": scaled("{0} + {1}", "{0} + {alpha} * {1}"),
    "sub": scaled("{0} - {1}", "{0} - {alpha} * {1}"),
    "add_scalar": "{0} + {other}",
    "mul_scalar": "{0} * {other}",
    "pow_scalar": "{0} ** {exponent}",
    "logsigmoid": "tf.math.log_sigmoid({0})",
    "leaky_relu": "tf.nn.leaky_relu({0}, {negative_slope})",
    "elu": scaled("tf.nn.elu({0})", "tf.where({0} > 0, {0}, {alpha} * tf.nn.elu({0}))"),
    "gelu": "tf.nn.gelu({0}, approximate={is_tanh})",
    "softplus": "tf.where({beta} * {0} > {threshold}, {0}, tf.nn.softplus({beta} * {0}) / {beta})",
    "clamp": "tf.clip_by_value({0}, {min}, {max})",
    "hardtanh": "tf.clip_by_value({0}, {min_val}, {max_val})",
    "where": "tf.where({0}, {1}, {2})",
    "masked_fill": "tf.where({1}, tf.constant({value}, {0}.dtype), {0})",
    "to": "tf.cast({0}, {dtype_name})",
    **{op: f"tf.reduce_{name}({_AXES})" for op, name in _REDUCTIONS.items()},
    "var": Either(
        lambda call: call.attributes["correction"],
        f"unbiased(tf.math.reduce_variance({_AXES}), {{0}})",
        f"tf.math.reduce_variance({_AXES})",
    ),
    "std": Either(
        lambda call: call.attributes["correction"],
        f"tf.sqrt(unbiased(tf.math.reduce_variance({_AXES}), {{0}}))",
        f"tf.math.reduce_std({_AXES})",
    ),
    "vector_norm": "tf.norm({0}, ord={ord}, axis={only_axis}, keepdims={keepdim})",
    **{op: f"tf.math.{op}({{0}}, axis={{dim}})" for op in ("cumsum", "cumprod")},
    "logcumsumexp": "tf.math.cumulative_logsumexp({0}, axis={dim})",
    **{op: f"tf.nn.{op}({{0}}, axis={{dim}})" for op in ("softmax", "log_softmax")},
    "matmul": "tnp.matmul({0}, {1})",
    "linear": Either(
        lambda call: call.operands[2] is None,
        "tf.linalg.matvec({1}, {0})",
        "tf.linalg.matvec({1}, {0}) + {2}",
    ),
    "cholesky": "tf.linalg.cholesky({0})",
    **{op: f"tnp.{op}({{0}}, {{diagonal}})" for op in ("tril", "triu")},
    **dict.fromkeys(
        ("conv1d", "conv2d"), "convolve({0}, {1}, {2}, {stride}, {padding}, {dilation})"
    ),
    **dict.fromkeys(
        ("max_pool1d", "max_pool2d"),
        "max_pool({0}, {kernel_size}, {stride}, {padding}, {ceil_mode})",
    ),
    **dict.fromkeys(
        ("avg_pool1d", "avg_pool2d"),
        "avg_pool({0}, {kernel_size}, {stride}, {padding}, {ceil_mode}, {count_include_pad})",
    ),
    "layer_norm": "layer_norm({0}, last_axes({normalized_shape}), {1}, {2}, {eps})",
    "batch_norm": "batch_norm({0}, [{1}, {2}, {3}, {4}], {eps})",
    "unsqueeze": "tf.expand_dims({0}, {dim})",
    "squeeze": "tf.squeeze({0}, {dim}) if {0}.shape[{dim}] == 1 else {0}",
    "select": "{0}[{selected}]",
    "select_at": "{0}[along(len({0}.shape), {dim}, {1})]",
    "slice": "{0}[{sliced}]",
    "transpose": "tf.transpose({0}, swapped(len({0}.shape), {dim0}, {dim1}))",
    "permute": "tf.transpose({0}, [axis % len({0}.shape) for axis in {dims}])",
    "expand": "tf.broadcast_to({0}, {size})",
    "diagonal": "tnp.diagonal({0}, {offset}, {dim1}, {dim2})",
    "unflatten": "tf.reshape({0}, unflattened({0}.shape, {dim}, {sizes}))",
    "unfold": "unfold({0}, {dimension}, {size}, {step})",
    "split": "tf.split({0}, pieces({0}.shape[{dim}], {split_size}), axis={dim})",
    "unbind": "tf.unstack({0}, axis={dim})",
    "clone": "tf.identity({0})",
    "detach": "tf.stop_gradient({0})",
    "reshape": "tf.reshape({0}, {shape})",
    "flatten": "tf.reshape({0}, flattened({0}.shape, {start_dim}, {end_dim}))",
    "cat": "tf.concat({operands}, axis={dim})",
    "stack": "tf.stack({operands}, axis={dim})",
    "flip": "tf.reverse({0}, {dims})",
    "roll": "tf.roll({0}, {shift}, axis={dim})",
    "repeat": "tile({0}, {repeats})",
    "pad": "tf.pad(crop({0}, {pad}), growth(len({0}.shape), {pad}), constant_values={value})",
    "fill": "tf.fill({0}.shape, tf.constant({value}, {0}.dtype))",
    "copy": "tf.broadcast_to({1}, {0}.shape)",
    "gather": "tf.gather_nd({0}, positions({1}, {dim}))",
    "index_select": "tf.gather({0}, {1}, axis={dim})",
    "scatter": "tf.tensor_scatter_nd_update({0}, positions({1}, {dim}), {2})",
    "scatter_add": "tf.tensor_scatter_nd_add({0}, positions({1}, {dim}), {2})",
    "index_add": "index_add({0}, {dim}, {1}, {alpha} * {2})",
    "put": Either(
        lambda call: call.attributes["accumulate"],
        "put(tf.tensor_scatter_nd_add, {0}, {1}, {2})",
        "put(tf.tensor_scatter_nd_update, {0}, {1}, {2})",
    ),
}


_LIMITS = [
    NO_AXIS_OF_SCALAR,
    NO_DILATED_POOLING,
    NO_NORM_OF_SEVERAL_AXES,
    Limit(("conv1d", "conv2d"), lambda _, given: given["groups"] > 1, "a gradient in groups"),
]

TABLE = OpTable(
    namespace={**vars(shapes), **globals()}, ops=_OPS, implied={"keepdim": False}, limits=_LIMITS
)
