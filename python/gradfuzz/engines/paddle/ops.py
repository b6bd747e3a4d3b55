"""Each op as Paddle's own call. The functions here only fit shapes, and reproducers copy them."""

from __future__ import annotations

import operator

import paddle
import paddle.nn.functional as F

from ...adapter import Tensor
from ...op_table import Derived, Either, Limit, OpTable, Template, scaled
from .. import shapes
from ..limits import NO_AXIS_OF_SCALAR
from ..shapes import crop, growth
from ..spellings import BINARY_NAMES, TORCH_FUNCTIONAL, TORCH_METHODS
from . import layers, losses, recurrent, sparse, spectral, structure


def pad(x: Tensor, widths: list[int], value: float) -> Tensor:
    """F.pad takes no negative width, and with a pair for each axis starts at the first."""
    return F.pad(crop(x, widths), [n for pair in growth(x.ndim, widths) for n in pair], value=value)


def ranked(x: Tensor, rank: int) -> Tensor:
    return x if x.ndim == rank else x.reshape([1] * (rank - x.ndim) + list(x.shape))


def replaced(x: Tensor, source: Tensor) -> Tensor:
    """Unlike the source alone, this needs a gradient if `x` does, so it can be queried."""
    return paddle.where(paddle.full(x.shape, True, "bool"), source, x)


def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    flat = paddle.index_put(
        x.reshape([-1]), [index.reshape([-1])], source.reshape([-1]), accumulate
    )
    return flat.reshape(x.shape)


_UNARY = (
    *("neg", "abs", "floor", "sqrt", "rsqrt", "reciprocal", "square", "exp", "logit", "sinc"),
    *("log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("ceil", "round", "trunc", "frac", "erfinv", "lgamma", "digamma"),
)

# These are `paddle.f(x, ...)`, and in place `x.f_(...)`. Each has its f and the other arguments.
_METHODS = {
    **{name: (name, "") for name in _UNARY},
    "mul": ("multiply", "{1}"),
    "div": ("divide", "{1}"),
    **{name: (name, "{1}") for name in ("hypot", "copysign", "remainder", "ldexp")},
    "add_scalar": ("scale", "bias={other}"),
    "mul_scalar": ("scale", "{other}"),
    "pow_scalar": ("pow", "{exponent}"),
    "lerp": ("lerp", "{1}, {2}"),
    "clamp": ("clip", "{min}, {max}"),
    "masked_fill": ("masked_fill", "{1}, {value}"),
    "cumsum": ("cumsum", "axis={dim}"),
    "cumprod": ("cumprod", "dim={dim}"),
    **{name: (name, "{1}, {2}, beta={beta}, alpha={alpha}") for name in ("addmm", "baddbmm")},
    "tril": ("tril", "{diagonal}"),
    "triu": ("triu", "{diagonal}"),
    "scatter": ("put_along_axis", "{1}, {2}, {dim}, broadcast=False"),
    "scatter_add": ("put_along_axis", "{1}, {2}, {dim}, 'add', broadcast=False"),
    "index_fill": ("index_fill", "{1}, {dim}, {value}"),
    "index_put": ("index_put", "({1}, {2}), {3}, {accumulate}"),
    "masked_scatter": ("masked_scatter", "{1}, {2}"),
}
# These are `F.op(x, ...)`, and in place `F.op_(x, ...)`.
_ACTIVATIONS = {
    "relu": "{0}",
    "leaky_relu": "{0}, {negative_slope}",
    "elu": "{0}, alpha={alpha}",
    "hardtanh": "{0}, {min_val}, {max_val}",
}
_BINARY = {
    **BINARY_NAMES,
    **{op: op for op in ("pow", "atan2", "logaddexp", "matmul", "outer", "fmax", "fmin")},
    "gt": "greater_than",
    "lt": "less_than",
}
_AXES = "{0}, axis={axis_list}, keepdim={keepdim}"
_WITH_NAN = "paddle.masked_fill({0}, {1}, float('nan'))"
_JOINING = (
    "hstack",
    "vstack",
    "dstack",
    "column_stack",
    "block_diag",
    "broadcast_tensors",
    "cartesian_prod",
)

_OPS: dict[str, Template] = {
    **TORCH_METHODS,
    **TORCH_FUNCTIONAL,
    **{op: f"paddle.{f}({{0}}{rest and ', '}{rest})" for op, (f, rest) in _METHODS.items()},
    **{op: f"F.{op}({arguments})" for op, arguments in _ACTIVATIONS.items()},
    **{op: f"paddle.{name}({{0}}, {{1}})" for op, name in _BINARY.items()},
    **{op: f"paddle.{op}({{0}})" for op in ("sign", "expm1", "erf", "logical_not", "clone")},
    **{op: f"F.{op}({{0}})" for op in ("sigmoid", "silu", "mish", "softsign", "selu", "hardswish")},
    **{op: f"paddle.{op}({{0}})" for op in ("i0", "i0e", "i1", "i1e")},
    "relu6": "F.relu6({0})",
    "threshold": "F.thresholded_relu({0}, {threshold}, {value})",
    "polygamma": "paddle.polygamma({0}, {n})",
    "add": scaled("paddle.add({0}, {1})", "paddle.add({0}, {alpha} * {1})"),
    "sub": scaled("paddle.subtract({0}, {1})", "paddle.subtract({0}, {alpha} * {1})"),
    "logsigmoid": "F.log_sigmoid({0})",
    "hardsigmoid": "F.hardsigmoid({0}, slope=1 / 6)",
    "celu": "F.celu({0}, alpha={alpha})",
    "gelu": "F.gelu({0}, approximate={is_tanh})",
    "glu": "F.glu({0}, axis={dim})",
    "where": "paddle.where({0}, {1}, {2})",
    "to": "{0}.astype({dtype_name})",
    **{op: f"paddle.{op}({_AXES})" for op in ("sum", "mean", "prod", "amax", "amin", "logsumexp")},
    **{op: f"paddle.{op}({_AXES}, unbiased={{unbiased}})" for op in ("var", "std")},
    "vector_norm": f"paddle.linalg.vector_norm({_AXES}, p={{ord}})",
    **{
        f"typed_{op}": f"paddle.{op}({_AXES}, dtype={{dtype_name}})"
        for op in ("sum", "mean", "prod")
    },
    **{
        f"typed_{op}": f"paddle.{op}({{0}}, {{dim}}, dtype={{dtype_name}})"
        for op in ("cumsum", "cumprod")
    },
    **{
        f"typed_{op}": f"F.{op}({{0}}, {{dim}}, {{dtype_name}})"
        for op in ("softmax", "log_softmax")
    },
    "logcumsumexp": "paddle.logcumsumexp({0}, axis={dim})",
    **{op: f"paddle.{op}({{0}}, axis={{dim}})[0]" for op in ("cummax", "cummin")},
    **{op: f"F.{op}({{0}}, axis={{dim}})" for op in ("softmax", "log_softmax")},
    # Paddle takes the first axis of a matrix for the batch.
    "baddbmm": "paddle.baddbmm(ranked({0}, 3), {1}, {2}, beta={beta}, alpha={alpha})",
    "linear": "F.linear({0}, {1}.transpose([1, 0]), {2})",
    "cholesky": "paddle.linalg.cholesky({0})",
    "select": "{0}[{selected}]",
    "select_at": "{0}[along({0}.ndim, {dim}, {1})]",
    "slice": "{0}[{sliced}]",
    "transpose": "{0}.transpose(swapped({0}.ndim, {dim0}, {dim1}))",
    "permute": "{0}.transpose({dims})",
    "diagonal": "paddle.diagonal({0}, {offset}, {dim1}, {dim2})",
    "unflatten": "paddle.unflatten({0}, {dim}, {sizes})",
    "unfold": "paddle.unfold({0}, {dimension}, {size}, {step})",
    "split": "paddle.split({0}, pieces({0}.shape[{dim}], {split_size}), axis={dim})",
    "unbind": "paddle.unbind({0}, axis={dim})",
    "cat": "paddle.concat({operands}, axis={dim})",
    "stack": "paddle.stack({operands}, axis={dim})",
    "flip": "paddle.flip({0}, {dims})",
    "roll": "paddle.roll({0}, {shift}, {dim})",
    "repeat": "paddle.tile({0}, {repeats})",
    "pad": "pad({0}, {pad}, {value})",
    "fill": "replaced({0}, paddle.full_like({0}, {value}))",
    "copy": "replaced({0}, {1})",
    "gather": "paddle.take_along_axis({0}, {1}, {dim}, broadcast=False)",
    "index_select": "paddle.index_select({0}, {1}, {dim})",
    "index_add": "paddle.index_add({0}, {1}, {dim}, {alpha} * {2})",
    "put": "put({0}, {1}, {2}, {accumulate})",
    **{op: f"paddle.{op}({{0}})" for op in ("deg2rad", "rad2deg", "positive")},
    **{f"atleast_{n}d": f"paddle.atleast_{n}d({{0}})" for n in (1, 2, 3)},
    **{op: f"paddle.{op}({{operands}})" for op in _JOINING},
    **{op: f"paddle.{op}({{0}}, {{offset}})" for op in ("diag", "diagflat")},
    **{op: f"paddle.{op}({{0}}, [{{index}}])" for op in ("vsplit", "hsplit", "dsplit")},
    "tensor_split": "paddle.tensor_split({0}, [{index}], axis={dim})",
    "split_with_sizes": "paddle.split({0}, {sizes}, axis={dim})",
    "meshgrid": "paddle.meshgrid({0}, {1})",
    "combinations": "paddle.combinations({0}, with_replacement={with_replacement})",
    "frexp": "paddle.frexp({0})[0]",
    "mvlgamma": "paddle.multigammaln({0}, {p})",
    "mode": "paddle.mode({0}, {dim}, {keepdim})[0]",
    "cov": "paddle.linalg.cov({0}, ddof={unbiased})",
    "corrcoef": "paddle.linalg.corrcoef({0})",
    **{
        op: Either(
            lambda call: call.operands[1] is None,
            f"paddle.{op}({{0}}, dx={{dx}}, axis={{dim}})",
            f"paddle.{op}({{0}}, {{1}}, axis={{dim}})",
        )
        for op in ("trapezoid", "cumulative_trapezoid")
    },
    **{
        op: f"paddle.{op}({_WITH_NAN}, axis={{dim}}, keepdim={{keepdim}})"
        for op in ("nansum", "nanmean")
    },
    "nanmedian": f"paddle.nanmedian({_WITH_NAN}, {{dim}}, {{keepdim}}, mode='min')[0]",
    "nanquantile": f"paddle.nanquantile({_WITH_NAN}, {{q}}, {{dim}}, {{keepdim}})",
    "nan_to_num": f"paddle.nan_to_num({_WITH_NAN}, {{nan}})",
    "triplet_margin_with_distance_loss": (
        "F.triplet_margin_with_distance_loss({0}, {1}, {2}, None, {margin}, {swap}, {reduction})"
    ),
    **layers.OPS,
    **losses.OPS,
    **recurrent.OPS,
    **structure.OPS,
}

_IN_PLACE_OPS: dict[str, Template] = {
    **{op: f"{{0}}.{f}_({rest})" for op, (f, rest) in _METHODS.items()},
    **{op: f"F.{op}_({arguments})" for op, arguments in _ACTIVATIONS.items()},
    "add": scaled("{0}.add_({1})", "{0}.add_({alpha} * {1})"),
    "sub": scaled("{0}.subtract_({1})", "{0}.subtract_({alpha} * {1})"),
    **{op: f"paddle.{op}_({{0}})" for op in ("erf", "expm1")},
    "sigmoid": "{0}.sigmoid_()",
    "silu": "F.silu({0}, inplace=True)",
    "threshold": "F.thresholded_relu_({0}, {threshold}, {value})",
    "scatter_reduce": (
        "{0}.put_along_axis_({1}, {2}, {dim}, {reducer}, {include_self}, broadcast=False)"
    ),
    "index_add": "{0}.index_add_({1}, {dim}, {alpha} * {2})",
    "fill": "{0}.fill_({value})",
    "copy": "operator.setitem({0}, ..., {1})",
}


# A static graph gives the operand itself for a slice of all of it, but a query tells the two apart.
_STATIC_OPS: dict[str, Template] = {
    "slice": Either(
        lambda call: call.attributes["start"] == 0 and call.attributes["step"] == 1,
        "{0}[{sliced}].clone()",
        "{0}[{sliced}]",
    )
}

_LIMITS = [
    NO_AXIS_OF_SCALAR._replace(ops=("cumprod", "typed_cumprod")),
    Limit(("logsumexp",), lambda operands, _: operands[0].ndim > 4, "logsumexp of over 4 axes"),
    Limit(("ldexp",), lambda operands, _: operands[0].element_size() == 2, "ldexp in 16 bits"),
    Limit(("addmm",), lambda operands, _: operands[0].ndim == 0, "a 0-d input in addmm"),
    Limit(
        ("reshape",),
        lambda _, attributes: 0 in attributes["shape"],
        "a size of 0 in reshape, where it means the operand's size",
    ),
    *layers.LIMITS,
    *losses.LIMITS,
    *sparse.LIMITS,
    *spectral.LIMITS,
    *structure.LIMITS,
]


def op_table(is_dynamic: bool) -> OpTable:
    return OpTable(
        namespace={
            **vars(shapes),
            **vars(layers),
            **vars(losses),
            **vars(recurrent),
            **vars(sparse),
            **vars(spectral),
            **vars(structure),
            **{helper.__name__: helper for helper in (pad, ranked, replaced, put)},
            "F": F,
            "operator": operator,
            "paddle": paddle,
        },
        ops={
            **_OPS,
            **spectral.OPS,
            **({**spectral.DYNAMIC_OPS, **sparse.OPS} if is_dynamic else _STATIC_OPS),
        },
        in_place_ops=_IN_PLACE_OPS if is_dynamic else {},
        derived={
            "axis_list": Derived(lambda attributes: attributes["dim"] or None),
            "unbiased": Derived(lambda attributes: attributes["correction"] == 1),
            **layers.DERIVED,
            **recurrent.DERIVED,
            **structure.DERIVED,
        },
        implied={"alpha": 1, "beta": 1, "groups": 1, "keepdim": False, "ceil_mode": False},
        limits=_LIMITS,
    )
