"""Each op as JAX's own call. The functions here only fit shapes, and reproducers copy them."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn
from jax.scipy import linalg, special

from ...adapter import Tensor
from ...op_table import Either, OpTable, Template, biased, scaled
from .. import shapes
from ..limits import NO_AVERAGING_SCATTER, NO_AXIS_OF_SCALAR
from ..shapes import neutral
from . import layers

IMPORTS = {
    "jax": "import jax",
    "jnp": "import jax.numpy as jnp",
    "lax": "from jax import lax",
    "nn": "from jax import nn",
    "linalg": "from jax.scipy import linalg",
    "ndimage": "from jax.scipy import ndimage",
    "special": "from jax.scipy import special",
}


def top_k(x: Tensor, k: int, axis: int, largest: bool) -> Tensor:
    return lax.top_k(x, k, axis=axis)[0] if largest else -lax.top_k(-x, k, axis=axis)[0]


def kth(x: Tensor, k: int, axis: int, keepdims: bool) -> Tensor:
    return lax.index_in_dim(jnp.partition(x, k - 1, axis), k - 1, axis % x.ndim, keepdims)


def diag_embed(x: Tensor, offset: int, first: int, second: int) -> Tensor:
    matrices = jnp.vectorize(lambda row: jnp.diag(row, offset), signature="(n)->(m,m)")(x)
    return jnp.moveaxis(matrices, (-2, -1), (first, second))


def reduce_at(x: Tensor, index: object, source: Tensor, reduce: str, include_self: bool) -> Tensor:
    at = (x if include_self else x.at[index].set(neutral(reduce))).at[index]
    return {"sum": at.add, "prod": at.multiply, "amax": at.max, "amin": at.min}[reduce](source)


_SAME_NAME = (
    *("abs", "sign", "floor", "sqrt", "reciprocal", "square", "exp", "exp2", "expm1", "sinc"),
    *("log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "logical_not"),
    *("ceil", "round", "trunc", "trace", "i0"),
)
_SPECIAL = (
    *("erf", "erfc", "erfcx", "erfinv", "logit", "digamma", "entr"),
    *("i0e", "i1", "i1e", "ndtr", "log_ndtr", "ndtri"),
)
_BINARY = {
    **{op: op for op in ("maximum", "minimum", "hypot", "logaddexp", "matmul", "outer")},
    **{op: op for op in ("logical_and", "logical_or")},
    **{op: op for op in ("ldexp", "copysign", "fmod", "remainder", "fmax", "fmin", "logaddexp2")},
    **{op: op for op in ("dot", "kron", "take")},
    "mv": "matvec",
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
    **{op: op for op in ("relu", "relu6", "sigmoid", "silu", "mish", "selu")},
    "logsigmoid": "log_sigmoid",
    "softsign": "soft_sign",
    "hardsigmoid": "hard_sigmoid",
    "hardswish": "hard_swish",
}
_AXES = "{0}, axis={axes}, keepdims={keepdim}"

_OPS: dict[str, Template] = {
    **{op: f"jnp.{op}({{0}})" for op in _SAME_NAME},
    **{f"a{op}": f"jnp.arc{op}({{0}})" for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{op: f"special.{op}({{0}})" for op in _SPECIAL},
    **{op: f"jnp.{name}({{0}}, {{1}})" for op, name in _BINARY.items()},
    **{op: f"nn.{name}({{0}})" for op, name in _ACTIVATIONS.items()},
    "neg": "-{0}",
    "rsqrt": "lax.rsqrt({0})",
    "frac": "jnp.modf({0})[0]",
    "lgamma": "special.gammaln({0})",
    "polygamma": "special.polygamma({n}, {0})",
    "add": scaled("{0} + {1}", "{0} + {alpha} * {1}"),
    "sub": scaled("{0} - {1}", "{0} - {alpha} * {1}"),
    "add_scalar": "{0} + {other}",
    "mul_scalar": "{0} * {other}",
    "pow_scalar": "{0} ** {whole_exponent}",
    "xlogy": "special.xlogy({0}, {1})",
    "xlog1py": "special.xlog1py({0}, {1})",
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
    **{op: f"jnp.{op}({{0}}, axis={{dim}}, keepdims={{keepdim}})" for op in ("max", "min")},
    **{op: f"jnp.{op}({_AXES}, ddof={{correction}})" for op in ("var", "std")},
    "logsumexp": f"special.logsumexp({_AXES})",
    "vector_norm": f"jnp.linalg.vector_norm({_AXES}, ord={{ord}})",
    **{op: f"jnp.{op}({{0}}, axis={{dim}})" for op in ("cumsum", "cumprod")},
    "logcumsumexp": "lax.cumlogsumexp({0}, axis={dim} % {0}.ndim)",
    **{op: f"lax.{op}({{0}}, axis={{dim}} % {{0}}.ndim)" for op in ("cummax", "cummin")},
    "sort": "jnp.sort({0}, axis={dim}, descending={descending})",
    "topk": "top_k({0}, {k}, {dim}, {largest})",
    "kthvalue": "kth({0}, {k}, {dim}, {keepdim})",
    "median": "jnp.quantile({0}, 0.5, axis={dim}, method='lower', keepdims={keepdim})",
    "quantile": "jnp.quantile({0}, {q}, axis={dim}, keepdims={keepdim})",
    **{op: f"nn.{op}({{0}}, axis={{dim}})" for op in ("softmax", "log_softmax")},
    "linear": biased("{0} @ {1}.T"),
    "bmm": "lax.batch_matmul({0}, {1})",
    "einsum": "jnp.einsum({equation}, *{operands})",
    "tensordot": "jnp.tensordot({0}, {1}, ({dims_a}, {dims_b}))",
    "cross": "jnp.cross({0}, {1}, axis={dim})",
    "diag_embed": "diag_embed({0}, {offset}, {dim1}, {dim2})",
    "matrix_norm": "jnp.linalg.matrix_norm({0}, ord={matrix_ord}, keepdims={keepdim})",
    **{op: f"jnp.linalg.{op}({{0}})" for op in ("cholesky", "det", "inv")},
    "slogdet": "jnp.linalg.slogdet({0}).logabsdet",
    "matrix_exp": "linalg.expm({0})",
    "matrix_power": "jnp.linalg.matrix_power({0}, {n})",
    "solve": Either(
        lambda call: call.attributes["left"],
        "jnp.linalg.solve({0}, {1})",
        "jnp.linalg.solve({0}.mT, {1}.mT).mT",
    ),
    "solve_triangular": (
        "lax.linalg.triangular_solve({0}, {1}, left_side={left}, lower=not {upper}"
        ", unit_diagonal={unitriangular})"
    ),
    "cholesky_solve": "linalg.cho_solve(({1}, not {upper}), {0})",
    **{op: f"jnp.{op}({{0}}, {{diagonal}})" for op in ("tril", "triu")},
    "unsqueeze": "jnp.expand_dims({0}, {dim})",
    "squeeze": "jnp.squeeze({0}, {dim}) if {0}.shape[{dim}] == 1 else {0}",
    "select": "{0}[{selected}]",
    "select_at": "lax.dynamic_index_in_dim({0}, {1}, {dim} % {0}.ndim, keepdims=False)",
    "slice": "{0}[{sliced}]",
    "narrow": "lax.dynamic_slice_in_dim({0}, {start}, {length}, axis={dim} % {0}.ndim)",
    "movedim": "jnp.moveaxis({0}, {source}, {destination})",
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
    "repeat_interleave": "jnp.repeat({0}, {repeats}, axis={dim})",
    "rot90": "jnp.rot90({0}, {k}, tuple({dims}))",
    "diff": "jnp.diff({0}, {n}, axis={dim})",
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
    "index": "{0}[{1}, {2}]",
    "index_copy": "{0}.at[along({0}.ndim, {dim}, {1})].set({2}, unique_indices=True)",
    "index_fill": "{0}.at[along({0}.ndim, {dim}, {1})].set({value})",
    "index_put": Either(
        lambda call: call.attributes["accumulate"],
        "{0}.at[{1}, {2}].add({3})",
        "{0}.at[{1}, {2}].set({3})",
    ),
    "index_reduce": "reduce_at({0}, along({0}.ndim, {dim}, {1}), {2}, {reduce}, {include_self})",
    "scatter_reduce": "reduce_at({0}, coordinates({1}, {dim}), {2}, {reduce}, {include_self})",
    "masked_scatter": "jnp.place({0}, jnp.broadcast_to({1}, {0}.shape), {2}, inplace=False)",
    "select_scatter": "{0}.at[{selected}].set({1})",
    "slice_scatter": "{0}.at[{sliced}].set({1})",
}

TABLE = OpTable(
    namespace={
        **vars(shapes),
        **vars(layers),
        **globals(),
        "jax": jax,
        "np": np,
        "nn": nn,
        "linalg": linalg,
        "special": special,
    },
    ops={**_OPS, **layers.OPS},
    derived=layers.DERIVED,
    implied={"keepdim": False},
    limits=[NO_AXIS_OF_SCALAR, NO_AVERAGING_SCATTER, *layers.LIMITS],
)
