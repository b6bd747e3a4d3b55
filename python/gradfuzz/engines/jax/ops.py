"""Each op as JAX's own call. The functions here only fit shapes, and reproducers copy them."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import sparse
from jax.scipy import linalg, special

from ...adapter import Tensor
from ...op_table import Either, OpTable, Template, accumulating
from .. import shapes
from ..limits import NO_AVERAGING_SCATTER, NO_AXIS_OF_SCALAR, NO_WEAK_SCALARS
from ..shapes import neutral
from ..spellings import AXES, numpy_like
from . import layers, spectral

IMPORTS = {
    "jax": "import jax",
    "jnp": "import jax.numpy as jnp",
    "lax": "from jax import lax",
    "nn": "from jax import nn",
    "linalg": "from jax.scipy import linalg",
    "ndimage": "from jax.scipy import ndimage",
    "sparse": "from jax.experimental import sparse",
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


def segments(x: Tensor, reduce: str, lengths: list[int]) -> Tensor:
    owners = jnp.array([segment for segment, length in enumerate(lengths) for _ in range(length)])
    return getattr(jax.ops, f"segment_{reduce}")(x, owners, len(lengths))


_ALONG = "axis={dim}, keepdims={keepdim}"
_WHERE = f"{{0}}, {_ALONG}, where={{1}}"
_WITH_NAN = "jnp.where({1}, jnp.nan, {0})"
_SPECIAL = (
    *("erf", "erfc", "erfcx", "erfinv", "logit", "digamma", "entr"),
    *("i0e", "i1", "i1e", "ndtr", "log_ndtr", "ndtri"),
)
_BINARY = ("hypot", "ldexp", "copysign", "fmod", "fmax", "fmin", "logaddexp2", "dot")
_ACTIVATIONS = {
    **{op: op for op in ("relu", "relu6", "sigmoid", "silu", "mish", "selu")},
    "softsign": "soft_sign",
    "hardsigmoid": "hard_sigmoid",
    "hardswish": "hard_swish",
}

_OPS: dict[str, Template] = {
    **numpy_like("jnp"),
    **{op: f"jnp.{op}({{0}})" for op in ("exp2", "sinc", "i0")},
    **{op: f"special.{op}({{0}})" for op in _SPECIAL},
    **{op: f"jnp.{op}({{0}}, {{1}})" for op in _BINARY},
    "mv": "jnp.matvec({0}, {1})",
    **{op: f"nn.{name}({{0}})" for op, name in _ACTIVATIONS.items()},
    "rsqrt": "lax.rsqrt({0})",
    "frac": "jnp.modf({0})[0]",
    "lgamma": "special.gammaln({0})",
    "polygamma": "special.polygamma({n}, {0})",
    "xlogy": "special.xlogy({0}, {1})",
    "xlog1py": "special.xlog1py({0}, {1})",
    "elu": "nn.elu({0}, alpha={alpha})",
    "celu": "nn.celu({0}, alpha={alpha})",
    "gelu": "nn.gelu({0}, approximate={is_tanh})",
    "hardtanh": Either(
        lambda call: call.attributes == {"min_val": -1, "max_val": 1},
        "nn.hard_tanh({0})",
        "jnp.clip({0}, {min_val}, {max_val})",
    ),
    "to": "{0}.astype({dtype_name})",
    **{op: f"jnp.{op}({AXES})" for op in ("sum", "mean", "prod", "amax", "amin")},
    **{f"typed_{op}": f"jnp.{op}({AXES}, dtype={{dtype_name}})" for op in ("sum", "mean", "prod")},
    **{
        f"typed_{op}": f"jnp.{op}({{0}}, axis={{dim}}, dtype={{dtype_name}})"
        for op in ("cumsum", "cumprod")
    },
    "logsumexp": f"special.logsumexp({AXES})",
    "vector_norm": f"jnp.linalg.vector_norm({AXES}, ord={{ord}})",
    "logcumsumexp": "lax.cumlogsumexp({0}, axis={dim} % {0}.ndim)",
    **{op: f"lax.{op}({{0}}, axis={{dim}} % {{0}}.ndim)" for op in ("cummax", "cummin")},
    "sort": "jnp.sort({0}, axis={dim}, descending={descending})",
    "topk": "top_k({0}, {k}, {dim}, {largest})",
    "kthvalue": "kth({0}, {k}, {dim}, {keepdim})",
    "median": "jnp.quantile({0}, 0.5, axis={dim}, method='lower', keepdims={keepdim})",
    "quantile": "jnp.quantile({0}, {q}, axis={dim}, keepdims={keepdim})",
    **{op: f"nn.{op}({{0}}, axis={{dim}})" for op in ("softmax", "log_softmax")},
    "bmm": "lax.batch_matmul({0}, {1})",
    "tensordot": "jnp.tensordot({0}, {1}, ({dims_a}, {dims_b}))",
    "cross": "jnp.cross({0}, {1}, axis={dim})",
    "diag_embed": "diag_embed({0}, {offset}, {dim1}, {dim2})",
    "matrix_norm": "jnp.linalg.matrix_norm({0}, ord={matrix_ord}, keepdims={keepdim})",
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
    "select_at": "lax.dynamic_index_in_dim({0}, {1}, {dim} % {0}.ndim, keepdims=False)",
    "narrow": "lax.dynamic_slice_in_dim({0}, {start}, {length}, axis={dim} % {0}.ndim)",
    "unflatten": "{0}.reshape(unflattened({0}.shape, {dim}, {sizes}))",
    "split": "jnp.split({0}, np.arange(0, {0}.shape[{dim}], {split_size})[1:], axis={dim})",
    "clone": "jnp.copy({0})",
    "detach": "lax.stop_gradient({0})",
    "flatten": "{0}.reshape(flattened({0}.shape, {start_dim}, {end_dim}))",
    "rot90": "jnp.rot90({0}, {k}, tuple({dims}))",
    "pad": "lax.pad({0}, {0}.dtype.type({value}), [(*p, 0) for p in pad_widths({0}.ndim, {pad})])",
    "fill": "jnp.full_like({0}, {value})",
    "copy": "{0}.at[...].set({1})",
    "scatter": "{0}.at[coordinates({1}, {dim})].set({2})",
    "scatter_add": "{0}.at[coordinates({1}, {dim})].add({2})",
    "put": accumulating(
        "{0}.ravel().at[{1}].add({2}).reshape({0}.shape)",
        "{0}.ravel().at[{1}].set({2}, unique_indices=True).reshape({0}.shape)",
    ),
    "index_copy": "{0}.at[along({0}.ndim, {dim}, {1})].set({2}, unique_indices=True)",
    "index_fill": "{0}.at[along({0}.ndim, {dim}, {1})].set({value})",
    "index_put": accumulating("{0}.at[{1}, {2}].add({3})", "{0}.at[{1}, {2}].set({3})"),
    "index_reduce": "reduce_at({0}, along({0}.ndim, {dim}, {1}), {2}, {reduce}, {include_self})",
    "scatter_reduce": "reduce_at({0}, coordinates({1}, {dim}), {2}, {reduce}, {include_self})",
    "masked_scatter": "jnp.place({0}, jnp.broadcast_to({1}, {0}.shape), {2}, inplace=False)",
    "select_scatter": "{0}.at[{selected}].set({1})",
    "slice_scatter": "{0}.at[{sliced}].set({1})",
    **{op: f"jnp.{op}({{0}})" for op in ("deg2rad", "rad2deg", "positive", "corrcoef")},
    **{f"atleast_{n}d": f"jnp.atleast_{n}d({{0}})" for n in (1, 2, 3)},
    **{op: f"jnp.{op}({{operands}})" for op in ("hstack", "vstack", "dstack", "column_stack")},
    **{op: f"jnp.{op}({{0}}, {{offset}})" for op in ("diag", "diagflat")},
    **{op: f"jnp.{op}({{0}}, [{{index}}])" for op in ("vsplit", "hsplit", "dsplit")},
    "tensor_split": "jnp.array_split({0}, [{index}], axis={dim})",
    "split_with_sizes": "lax.split({0}, {sizes}, axis={dim} % {0}.ndim)",
    "block_diag": "linalg.block_diag(*{operands})",
    "broadcast_tensors": "jnp.broadcast_arrays({0}, {1})",
    "meshgrid": "jnp.meshgrid({0}, {1}, indexing='ij')",
    "frexp": "jnp.frexp({0})[0]",
    "clamp_min": "jnp.clip({0}, min={1})",
    "clamp_max": "jnp.clip({0}, max={1})",
    "mvlgamma": "special.multigammaln({0}, {p})",
    "cov": "jnp.cov({0}, ddof={correction})",
    "trapezoid": "jnp.trapezoid({0}, {1}, {dx}, axis={dim})",
    "gradient": "jnp.gradient({0}, {spacing}, axis={dim})",
    "segment_reduce": "segments({0}, {reduce}, {lengths})",
    **{f"masked_{op}": f"jnp.{op}({_WHERE})" for op in ("sum", "prod", "mean")},
    **{f"masked_{op}": f"jnp.{op}({_WHERE}, ddof={{correction}})" for op in ("var", "std")},
    "masked_amax": f"jnp.amax({_WHERE}, initial=-jnp.inf)",
    "masked_amin": f"jnp.amin({_WHERE}, initial=jnp.inf)",
    "masked_logsumexp": f"special.logsumexp({_WHERE})",
    "masked_softmax": "nn.softmax({0}, axis={dim}, where={1})",
    "masked_log_softmax": "jnp.where({1}, nn.log_softmax({0}, axis={dim}, where={1}), 0)",
    **{op: f"jnp.{op}({_WITH_NAN}, {_ALONG})" for op in ("nansum", "nanmean")},
    "nanmedian": f"jnp.nanquantile({_WITH_NAN}, 0.5, {_ALONG}, method='lower')",
    "nanquantile": f"jnp.nanquantile({_WITH_NAN}, {{q}}, {_ALONG})",
    "nan_to_num": f"jnp.nan_to_num({_WITH_NAN}, nan={{nan}})",
    "sparse_mm": "sparse.BCOO(({0}, jnp.stack([{1}, {2}], 1)), shape=({size}, len({3}))) @ {3}",
}

TABLE = OpTable(
    namespace={
        **vars(shapes),
        **vars(layers),
        **vars(spectral),
        **globals(),
        "linalg": linalg,
        "sparse": sparse,
        "special": special,
    },
    ops={**_OPS, **layers.OPS, **spectral.OPS},
    derived=layers.DERIVED,
    implied={"keepdim": False},
    limits=[
        NO_AXIS_OF_SCALAR,
        NO_AVERAGING_SCATTER,
        NO_WEAK_SCALARS,
        *layers.LIMITS,
        *spectral.LIMITS,
    ],
)
