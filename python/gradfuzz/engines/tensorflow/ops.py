"""Each op as TensorFlow's own call. The functions here only fit shapes; reproducers copy them."""

from __future__ import annotations

import math

import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from ...adapter import Tensor, Tensors
from ...op_table import Either, Limit, OpTable, Template, biased, scaled
from .. import shapes
from ..limits import NO_AXIS_OF_SCALAR, NO_NORM_OF_SEVERAL_AXES
from ..shapes import Ints
from ..spellings import AXES, BINARY_NAMES, OPERATORS, REDUCTION_NAMES
from . import fourier, layers, sparse, spectral, structure


def unbiased(variance: Tensor, x: Tensor) -> Tensor:
    count = math.prod(x.shape) // math.prod(variance.shape)
    return variance * count / (count - 1)


def var_mean(x: Tensor, axes: Ints, keepdim: bool, correction: int) -> Tensors:
    mean, variance = tf.nn.moments(x, list(axes or range(len(x.shape))), keepdims=keepdim)
    return [unbiased(variance, x) if correction else variance, mean]


def tile(x: Tensor, repeats: Ints) -> Tensor:
    return tf.tile(x[(None,) * (len(repeats) - len(x.shape)) + (...,)], repeats)


def unfold(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    axis %= len(x.shape)
    return tnp.moveaxis(tf.signal.frame(x, size, step, axis=axis), axis + 1, -1)


_SAME_NAME = (
    *("abs", "sign", "floor", "sqrt", "rsqrt", "reciprocal", "square", "exp", "expm1", "log"),
    *("log1p", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh"),
    *("acosh", "atanh", "erf", "erfc", "sigmoid", "softsign", "logical_not"),
    *("ceil", "round", "erfinv", "lgamma", "digamma", "ndtri"),
)
_BINARY = {
    **BINARY_NAMES,
    **{op: op for op in ("pow", "atan2", "xlogy", "xlog1py")},
    "remainder": "floormod",
}

# Of a complex tensor, TensorFlow gives a norm in its complex type.
_NORM = "tf.math.real(tf.norm({0}, ord={ord}, axis={only_axis}, keepdims={keepdim}))"
_WITH_NAN = "tf.where({1}, tf.constant(math.nan, {0}.dtype), {0})"

_OPS: dict[str, Template] = {
    **OPERATORS,
    **{op: f"tf.math.{op}({{0}})" for op in _SAME_NAME},
    **{op: f"tnp.{op}({{0}})" for op in ("exp2", "log2", "log10", "sinc")},
    **{op: f"tf.nn.{op}({{0}})" for op in ("relu", "relu6", "silu", "selu")},
    **{op: f"tf.math.bessel_{op}({{0}})" for op in ("i0", "i0e", "i1", "i1e")},
    "polygamma": "tf.math.polygamma(tf.constant({n}, {0}.dtype), {0})",
    "trunc": "tnp.fix({0})",
    "fmod": "tf.truncatemod({0}, {1})",
    **{op: f"tf.math.{name}({{0}}, {{1}})" for op, name in _BINARY.items()},
    **{op: f"tnp.{op}({{0}}, {{1}})" for op in ("hypot", "logaddexp", "logaddexp2", "outer")},
    "neg": "-{0}",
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
    **{op: f"tf.reduce_{name}({AXES})" for op, name in REDUCTION_NAMES.items()},
    "var": Either(
        lambda call: call.attributes["correction"],
        f"unbiased(tf.math.reduce_variance({AXES}), {{0}})",
        f"tf.math.reduce_variance({AXES})",
    ),
    "std": Either(
        lambda call: call.attributes["correction"],
        f"tf.sqrt(unbiased(tf.math.reduce_variance({AXES}), {{0}}))",
        f"tf.math.reduce_std({AXES})",
    ),
    "vector_norm": _NORM,
    "norm": Either(
        lambda call: call.attributes["ord"] == 2,
        f"tf.math.real(tf.math.reduce_euclidean_norm({AXES}))",
        _NORM,
    ),
    "var_mean": "var_mean({0}, {dim}, {keepdim}, {correction})",
    **{
        op: f"tnp.{op}({_WITH_NAN}, axis={{dim}}, keepdims={{keepdim}})"
        for op in ("nansum", "nanmean")
    },
    **{op: f"tf.math.{op}({{0}}, axis={{dim}})" for op in ("cumsum", "cumprod")},
    "logcumsumexp": "tf.math.cumulative_logsumexp({0}, axis={dim})",
    **{op: f"tf.nn.{op}({{0}}, axis={{dim}})" for op in ("softmax", "log_softmax")},
    "matmul": "tnp.matmul({0}, {1})",
    "linear": biased("tf.linalg.matvec({1}, {0})"),
    "cholesky": "tf.linalg.cholesky({0})",
    **{op: f"tnp.{op}({{0}}, {{diagonal}})" for op in ("tril", "triu")},
    "unsqueeze": "tf.expand_dims({0}, {dim})",
    "squeeze": "tf.squeeze({0}, {dim}) if {0}.shape[{dim}] == 1 else {0}",
    "select_at": "{0}[along(len({0}.shape), {dim}, {1})]",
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
    "repeat_interleave": "tf.repeat({0}, {repeats}, axis={dim})",
    "rot90": "tnp.rot90({0}, {k}, {dims})",
    "diff": "tnp.diff({0}, {n}, axis={dim})",
    "movedim": "tnp.moveaxis({0}, {source}, {destination})",
    "pad": "tf.pad(crop({0}, {pad}), growth(len({0}.shape), {pad}), constant_values={value})",
    "fill": "tf.fill({0}.shape, tf.constant({value}, {0}.dtype))",
    "copy": "tf.broadcast_to({1}, {0}.shape)",
    "zero": "tf.zeros_like({0})",
    **{op: f"tf.math.{op}({{0}})" for op in ("real", "imag", "conj", "angle")},
    "conj_physical": "tnp.conjugate({0})",
    "sgn": "tf.math.sign({0})",
    "complex": "tf.complex({0}, {1})",
    **{op: f"tnp.{op}({{0}})" for op in ("deg2rad", "rad2deg", "positive")},
    "nextafter": "tf.math.nextafter({0}, {1})",
    "float_power": "tnp.float_power(tf.cast({0}, tf.float64), tf.cast({1}, tf.float64))",
    "clamp_min": "tnp.clip({0}, {1}, None)",
    "clamp_max": "tnp.clip({0}, None, {1})",
    **{f"atleast_{n}d": f"tnp.atleast_{n}d({{0}})" for n in (1, 2, 3)},
    **{op: f"tnp.{op}({{operands}})" for op in ("hstack", "vstack", "dstack")},
    **{op: f"tnp.{op}({{0}}, [{{index}}])" for op in ("vsplit", "hsplit", "dsplit")},
    "tensor_split": "tnp.split({0}, [{index}], axis={dim})",
    "split_with_sizes": "tf.split({0}, {sizes}, axis={dim})",
    "broadcast_tensors": "tnp.broadcast_arrays({0}, {1})",
    "meshgrid": "tf.meshgrid({0}, {1}, indexing='ij')",
}

_LIMITS = [
    NO_AXIS_OF_SCALAR,
    NO_AXIS_OF_SCALAR._replace(ops=("norm", "var_mean")),
    NO_NORM_OF_SEVERAL_AXES,
    Limit(
        ("norm",),
        lambda _, given: len(given["dim"]) > 1 and given["ord"] != 2,
        "this norm of several axes",
    ),
    Limit(("var_mean",), lambda operands, _: operands[0].dtype.is_complex, "complex moments"),
]
_PARTS = (layers, structure, fourier, spectral, sparse)

TABLE = OpTable(
    namespace={
        **{name: value for part in (shapes, *_PARTS) for name, value in vars(part).items()},
        **globals(),
    },
    ops={**_OPS, **{op: mapping for part in _PARTS for op, mapping in part.OPS.items()}},
    derived=structure.DERIVED,
    implied={"keepdim": False},
    limits=[*_LIMITS, *[limit for part in _PARTS for limit in part.LIMITS]],
)
