"""Each op as tinygrad's own call. The functions here only fit shapes; reproducers copy them."""

from __future__ import annotations

import tinygrad

from ...adapter import Tensor, Tensors
from ...op_table import Limit, OpTable, Template, accumulating
from .. import shapes
from ..limits import NO_SCALED_INTEGERS, NO_WEAK_SCALARS
from ..shapes import along
from ..spellings import OPERATORS, REDUCTION_NAMES, TORCH_METHODS
from . import layers


def spread(index: Tensor, axis: int, source: Tensor) -> Tensor:
    """An index for each element of the source, from one for each of its slices."""
    shape = [index.shape[0]] + [1] * (source.ndim - 1 - axis % source.ndim)
    return index.reshape(shape).expand(source.shape)


def unbind(x: Tensor, axis: int) -> list[Tensor]:
    return [x[along(x.ndim, axis, index)] for index in range(x.shape[axis])]


def assigned(x: Tensor, where: object, source: object) -> Tensor:
    y = x.clone()
    y[where] = source
    return y


def added_at(x: Tensor, rows: Tensor, columns: Tensor, source: Tensor) -> Tensor:
    """scatter_reduce takes an index into one axis."""
    index = (rows * x.shape[1] + columns).flatten()
    source = source.reshape(index.shape[0], *x.shape[2:])
    y = x.flatten(0, 1).scatter_reduce(0, spread(index, 0, source), source, "sum")
    return y.reshape(x.shape)


def narrow(x: Tensor, axis: int, start: int, length: int) -> Tensor:
    start += x.shape[axis] if start < 0 else 0
    bounds = [(start, start + length) if k == axis % x.ndim else None for k in range(x.ndim)]
    return x.shrink(tuple(bounds))


def singular_terms(u: Tensor, s: Tensor, vh: Tensor) -> Tensors:
    """The singular values, and the product of each left singular vector with its right one."""
    count = s.shape[-1]
    return [s, u[..., :count].transpose(-2, -1).unsqueeze(-1) * vh[..., :count, :].unsqueeze(-2)]


def reduced_qr(q: Tensor, r: Tensor) -> Tensors:
    """The reduced factors from the complete ones, with a positive diagonal in R."""
    count = min(r.shape[-2:])
    signs = r.detach().diagonal(0, -2, -1).sign()
    return [q[..., :count] * signs.unsqueeze(-2), r[..., :count, :] * signs.unsqueeze(-1)]


_UNARY = (
    *("neg", "abs", "sign", "floor", "sqrt", "rsqrt", "reciprocal", "square", "exp", "exp2"),
    *("log", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    *("asinh", "acosh", "atanh", "erf", "relu", "sigmoid", "logsigmoid", "silu", "mish"),
    *("softsign", "hardsigmoid", "hardswish", "logical_not", "clone"),
    *("relu6", "ceil", "round", "trunc"),
)
_SIGNS = {
    "mul": "*",
    "div": "/",
    "pow": "**",
    "remainder": "%",
    **dict.fromkeys(("matmul", "bmm", "mv"), "@"),
    "logical_and": "&",
    "logical_or": "|",
    "gt": ">",
    "ge": ">=",
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
}
_MOMENTS = ("var", "std", "var_mean", "std_mean")
_AXES = "axis={axes}, keepdim={keepdim}"

_OPS: dict[str, Template] = {
    **OPERATORS,
    **TORCH_METHODS,
    **{op: f"{{0}}.{op}()" for op in _UNARY},
    # Its defaults have only five digits.
    "selu": "{0}.selu(1.6732632423543772, 1.0507009873554805)",
    **{op: f"{{0}} {sign} {{1}}" for op, sign in _SIGNS.items()},
    **{op: f"{{0}}.{op}({{1}})" for op in ("maximum", "minimum", "logaddexp")},
    **{op: f"{{0}}.{op}({{1}})" for op in ("copysign", "fmod", "dot")},
    "pow_scalar": "{0} ** {whole_exponent}",
    "lerp": "{0}.lerp({1}, {2})",
    "leaky_relu": "{0}.leaky_relu({negative_slope})",
    **{op: f"{{0}}.{op}({{alpha}})" for op in ("elu", "celu")},
    "gelu": "{0}.gelu(approximate={approximate})",
    "softplus": "({beta} * {0} > {threshold}).where({0}, {0}.softplus({beta}))",
    "clamp": "{0}.clamp({min}, {max})",
    "clamp_min": "{0}.clamp(min_={1})",
    "clamp_max": "{0}.clamp(max_={1})",
    "hardtanh": "{0}.hardtanh({min_val}, {max_val})",
    "where": "{0}.where({1}, {2})",
    "masked_fill": "{0}.masked_fill({1}, {value})",
    "to": "{0}.cast({dtype_name})",
    **{op: f"{{0}}.{name}({_AXES})" for op, name in REDUCTION_NAMES.items()},
    **{op: f"{{0}}.{op}({_AXES}, correction={{correction}})" for op in _MOMENTS},
    **{op: f"{{0}}.{op}({{dim}})" for op in ("cumsum", "cumprod", "logcumsumexp")},
    **{op: f"{{0}}.{op}({{dim}})" for op in ("softmax", "log_softmax", "softmin")},
    **{f"typed_{op}": f"{{0}}.{op}({_AXES}, dtype={{dtype_name}})" for op in ("sum", "prod")},
    **{f"typed_{op}": f"{{0}}.{op}({{dim}}, {{dtype_name}})" for op in ("softmax", "log_softmax")},
    **{op: f"{{0}}.{op}({{dim}})[0]" for op in ("cummax", "cummin")},
    **{op: f"{{0}}.{op}({{dim}}, keepdim={{keepdim}})" for op in ("max", "min")},
    "sort": "{0}.sort({dim}, {descending})[0]",
    "topk": "{0}.topk({k}, {dim}, {largest})[0]",
    "einsum": "tinygrad.Tensor.einsum({equation}, *{operands})",
    **dict.fromkeys(("diag_embed", "diag"), "{0}.diag()"),
    "qr": "reduced_qr(*{0}.qr())",
    "svd": "singular_terms(*{0}.svd({full_matrices}))",
    "linear": "{0}.linear({1}.T, {2})",
    "outer": "tinygrad.Tensor.einsum('i,j->ij', {0}, {1})",
    **{op: f"{{0}}.{op}({{diagonal}})" for op in ("tril", "triu")},
    "select_at": "{0}[along({0}.ndim, {dim}, {1})]",
    "narrow": "narrow({0}, {dim}, {start}, {length})",
    "transpose": "{0}.transpose({dim0}, {dim1})",
    "permute": "{0}.permute({dims})",
    "diagonal": "{0}.diagonal({offset}, {dim1}, {dim2})",
    "unflatten": "{0}.unflatten({dim}, tuple({sizes}))",
    "unfold": "{0}.unfold({dimension}, {size}, {step})",
    "split": "{0}.split({split_size}, {dim})",
    "split_with_sizes": "{0}.split({sizes}, {dim})",
    "unsafe_chunk": "{0}.chunk(2, {dim})",
    "meshgrid": "{0}.meshgrid({1})",
    "unbind": "unbind({0}, {dim})",
    "cat": "tinygrad.Tensor.cat(*{operands}, dim={dim})",
    "stack": "tinygrad.Tensor.stack(*{operands}, dim={dim})",
    "flip": "{0}.flip({dims})",
    "roll": "{0}.roll({shift}, {dim})",
    "repeat": "{0}.repeat({repeats})",
    "repeat_interleave": "{0}.repeat_interleave({repeats}, {dim})",
    "pad": "{0}.pad({pad}, value={value})",
    "fill": "{0}.full_like({value})",
    "zero": "{0}.zeros_like()",
    "copy": "{1}.expand({0}.shape)",
    "gather": "{0}.gather({dim}, {1})",
    "index_select": "{0}[along({0}.ndim, {dim}, {1})]",
    "scatter": "{0}.scatter({dim}, {1}, {2})",
    "scatter_add": "{0}.scatter_reduce({dim}, {1}, {2}, 'sum')",
    "index_add": "{0}.scatter_reduce({dim}, spread({1}, {dim}, {2}), {alpha} * {2}, 'sum')",
    "index_copy": "{0}.scatter({dim}, spread({1}, {dim}, {2}), {2})",
    "index_reduce": (
        "{0}.scatter_reduce({dim}, spread({1}, {dim}, {2}), {2}, {reduce}, {include_self})"
    ),
    "scatter_reduce": "{0}.scatter_reduce({dim}, {1}, {2}, {reduce}, {include_self})",
    "index_fill": "assigned({0}, along({0}.ndim, {dim}, {1}), {value})",
    "index_put": accumulating("added_at({0}, {1}, {2}, {3})", "assigned({0}, ({1}, {2}), {3})"),
    "select_scatter": "assigned({0}, np.s_[{selected}], {1})",
    "slice_scatter": "assigned({0}, np.s_[{sliced}], {1})",
    "masked_select": "{0}.masked_select({1})",
    "take": "{0}.flatten()[{1}]",
    "put": accumulating(
        "{0}.flatten().scatter_reduce(0, {1}.flatten(), {2}.flatten(), 'sum').reshape({0}.shape)",
        "{0}.flatten().scatter(0, {1}.flatten(), {2}.flatten()).reshape({0}.shape)",
    ),
}

_LIMITS = [
    NO_SCALED_INTEGERS,
    NO_WEAK_SCALARS,
    Limit(
        ("diag",),
        lambda operands, given: operands[0].ndim > 1 or given["offset"],
        "diag of a matrix, or with an offset",
    ),
    Limit(
        ("diag_embed",),
        lambda operands, given: operands[0].ndim > 1 or given["offset"],
        "a diagonal with an offset, or a batch of them",
    ),
]

TABLE = OpTable(
    namespace={**vars(shapes), **vars(layers), **globals(), "tinygrad": tinygrad},
    ops={**_OPS, **layers.OPS},
    implied={"keepdim": False, "ceil_mode": False, "groups": 1},
    limits=[*_LIMITS, *layers.LIMITS],
)
