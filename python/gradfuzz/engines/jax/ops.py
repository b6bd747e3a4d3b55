"""Each op as JAX's own call. The functions here only fit shapes, and reproducers copy them."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn
from jax.scipy import special

from ...adapter import Tensor
from ...op_table import Either, OpTable, Template, biased, scaled
from .. import shapes
from ..limits import NO_AXIS_OF_SCALAR
from ..shapes import Ints, batch_axes, channel_affine, counted, per_channel, pool_widths

IMPORTS = {
    "jax": "import jax",
    "jnp": "import jax.numpy as jnp",
    "lax": "from jax import lax",
    "nn": "from jax import nn",
    "special": "from jax.scipy import special",
}


def convolve(
    x: Tensor, weight: Tensor, stride: Ints, padding: Ints, dilation: Ints, groups: int
) -> Tensor:
    pairs = list(zip(padding, padding))
    return lax.conv_general_dilated(x, weight, stride, pairs, None, dilation, None, groups)


def max_pool(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> Tensor:
    pairs = pool_widths(x.shape, kernel, stride, padding, ceil_mode, dilation)
    window, steps, gaps = ([1, 1, *sizes] for sizes in (kernel, stride, dilation))
    return lax.reduce_window(x, -math.inf, lax.max, window, steps, pairs, window_dilation=gaps)


def avg_pool(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool, count_padding: bool
) -> Tensor:
    pairs = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    window, steps = [1, 1, *kernel], [1, 1, *stride]
    ones = counted(x.shape, padding, pairs, count_padding).astype(x.dtype)
    counts = lax.reduce_window(ones, 0.0, lax.add, window, steps, "VALID")
    return lax.reduce_window(x, 0.0, lax.add, window, steps, pairs) / counts


def standardize(x: Tensor, axes: Ints, eps: float) -> Tensor:
    """With jnp.var, as nn.standardize's own variance is documented to cancel."""
    return nn.standardize(x, axes, variance=jnp.var(x, axes, keepdims=True), epsilon=eps)


def batch_norm(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> Tensor:
    if mean is None:
        return channel_affine(standardize(x, batch_axes(x.ndim), eps), weight, bias)
    mean, variance = per_channel(mean, x.ndim), per_channel(variance, x.ndim)
    return channel_affine(nn.standardize(x, None, mean, variance, eps), weight, bias)


def _convolution(axes: int) -> Either:
    call = "convolve({0}, {1}, {stride}, {padding}, {dilation}, {groups})"
    with_bias = f"{call} + {{2}}[:{', None' * axes}]"
    return Either(lambda call: call.operands[2] is None, call, with_bias)


_SAME_NAME = (
    *("abs", "sign", "floor", "sqrt", "reciprocal", "square", "exp", "exp2", "expm1", "sinc"),
    *("log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "logical_not"),
)
_BINARY = {
    **{op: op for op in ("maximum", "minimum", "hypot", "logaddexp", "matmul", "outer")},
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
_ACTIVATIONS = {
    **{op: op for op in ("relu", "sigmoid", "silu", "mish", "selu")},
    "logsigmoid": "log_sigmoid",
    "softsign": "soft_sign",
    "hardsigmoid": "hard_sigmoid",
    "hardswish": "hard_swish",
}
_AXES = "{0}, axis={axes}, keepdims={keepdim}"
_MAX_POOL = "max_pool({0}, {kernel_size}, {stride}, {padding}, {dilation}, {ceil_mode})"
_AVG_POOL = "avg_pool({0}, {kernel_size}, {stride}, {padding}, {ceil_mode}, {count_include_pad})"

_OPS: dict[str, Template] = {
    **{op: f"jnp.{op}({{0}})" for op in _SAME_NAME},
    **{f"a{op}": f"jnp.arc{op}({{0}})" for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{op: f"special.{op}({{0}})" for op in ("erf", "erfc", "logit")},
    **{op: f"jnp.{name}({{0}}, {{1}})" for op, name in _BINARY.items()},
    **{op: f"nn.{name}({{0}})" for op, name in _ACTIVATIONS.items()},
    "neg": "-{0}",
    "rsqrt": "lax.rsqrt({0})",
    "add": scaled("{0} + {1}", "{0} + {alpha} * {1}"),
    "sub": scaled("{0} - {1}", "{0} - {alpha} * {1}"),
    "add_scalar": "{0} + {other}",
    "mul_scalar": "{0} * {other}",
    "pow_scalar": "{0} ** {whole_exponent}",
    "xlogy": "special.xlogy({0}, {1})",
    "leaky_relu": "nn.leaky_relu({0}, {negative_slope})",
    "elu": "nn.elu({0}, alpha={alpha})",
    "celu": "nn.celu({0}, alpha={alpha})",
    "gelu": "nn.gelu({0}, approximate={is_tanh})",
    "softplus": "jnp.where({beta} * {0} > {threshold}, {0}, nn.softplus({beta} * {0}) / {beta})",
    "clamp": "jnp.clip({0}, {min}, {max})",
    "hardtanh": Either(
        lambda call: call.attributes == {"min_val": -1, "max_val": 1},
        "nn.hard_tanh({0})",
        "jnp.clip({0}, {min_val}, {max_val})",
    ),
    "glu": "nn.glu({0}, axis={dim})",
    "where": "jnp.where({0}, {1}, {2})",
    "masked_fill": "jnp.where({1}, {value}, {0})",
    "to": "{0}.astype({dtype_name})",
    **{op: f"jnp.{op}({_AXES})" for op in ("sum", "mean", "prod", "amax", "amin")},
    **{op: f"jnp.{op}({_AXES}, ddof={{correction}})" for op in ("var", "std")},
    "logsumexp": f"special.logsumexp({_AXES})",
    "vector_norm": f"jnp.linalg.vector_norm({_AXES}, ord={{ord}})",
    **{op: f"jnp.{op}({{0}}, axis={{dim}})" for op in ("cumsum", "cumprod")},
    "logcumsumexp": "lax.cumlogsumexp({0}, axis={dim} % {0}.ndim)",
    "cummax": "lax.cummax({0}, axis={dim} % {0}.ndim)",
    **{op: f"nn.{op}({{0}}, axis={{dim}})" for op in ("softmax", "log_softmax")},
    "linear": biased("{0} @ {1}.T"),
    "cholesky": "jnp.linalg.cholesky({0})",
    **{op: f"jnp.{op}({{0}}, {{diagonal}})" for op in ("tril", "triu")},
    **{f"conv{axes}d": _convolution(axes) for axes in (1, 2)},
    **dict.fromkeys(("max_pool1d", "max_pool2d"), _MAX_POOL),
    **dict.fromkeys(("avg_pool1d", "avg_pool2d"), _AVG_POOL),
    "layer_norm": "affine(standardize({0}, last_axes({normalized_shape}), {eps}), {1}, {2})",
    "batch_norm": "batch_norm({0}, {1}, {2}, {3}, {4}, {eps})",
    "unsqueeze": "jnp.expand_dims({0}, {dim})",
    "squeeze": "jnp.squeeze({0}, {dim}) if {0}.shape[{dim}] == 1 else {0}",
    "select": "{0}[{selected}]",
    "select_at": "lax.dynamic_index_in_dim({0}, {1}, {dim} % {0}.ndim, keepdims=False)",
    "slice": "{0}[{sliced}]",
    "transpose": "jnp.swapaxes({0}, {dim0}, {dim1})",
    "permute": "jnp.transpose({0}, {dims})",
    "expand": "jnp.broadcast_to({0}, {size})",
    "diagonal": "jnp.diagonal({0}, {offset}, {dim1}, {dim2})",
    "unflatten": "{0}.reshape(unflattened({0}.shape, {dim}, {sizes}))",
    "split": "jnp.split({0}, np.arange(0, {0}.shape[{dim}], {split_size})[1:], axis={dim})",
    "unbind": "jnp.unstack({0}, axis={dim})",
    "clone": "jnp.copy({0})",
    "detach": "lax.stop_gradient({0})",
    "reshape": "{0}.reshape({shape})",
    "flatten": "{0}.reshape(flattened({0}.shape, {start_dim}, {end_dim}))",
    "cat": "jnp.concatenate({operands}, axis={dim})",
    "stack": "jnp.stack({operands}, axis={dim})",
    "flip": "jnp.flip({0}, {dims})",
    "roll": "jnp.roll({0}, {shift}, axis={dim})",
    "repeat": "jnp.tile({0}, {repeats})",
    "pad": "lax.pad({0}, {0}.dtype.type({value}), [(*p, 0) for p in pad_widths({0}.ndim, {pad})])",
    "fill": "jnp.full_like({0}, {value})",
    "copy": "{0}.at[...].set({1})",
    "gather": "jnp.take_along_axis(cropped({0}, {1}, {dim}), {1}, axis={dim})",
    "index_select": "jnp.take({0}, {1}, axis={dim})",
    "scatter": "{0}.at[coordinates({1}, {dim})].set({2})",
    "scatter_add": "{0}.at[coordinates({1}, {dim})].add({2})",
    "index_add": "{0}.at[along({0}.ndim, {dim}, {1})].add({alpha} * {2})",
    "put": Either(
        lambda call: call.attributes["accumulate"],
        "{0}.ravel().at[{1}].add({2}).reshape({0}.shape)",
        "{0}.ravel().at[{1}].set({2}, unique_indices=True).reshape({0}.shape)",
    ),
}

TABLE = OpTable(
    namespace={**vars(shapes), **globals(), "jax": jax, "np": np, "special": special},
    ops=_OPS,
    implied={"keepdim": False},
    limits=[NO_AXIS_OF_SCALAR],
)
