"""Each op as Paddle's own call. The functions here only fit shapes, and reproducers copy them."""

from __future__ import annotations

import operator

import paddle
import paddle.nn.functional as F

from ...adapter import Tensor
from ...op_table import Attributes, Derived, Either, Limit, OpTable, Template, scaled
from .. import shapes
from ..limits import NO_AXIS_OF_SCALAR, NO_DILATED_POOLING
from ..shapes import crop, growth, overhang


def pad(x: Tensor, widths: list[int], value: float) -> Tensor:
    """F.pad takes no negative width, and with a pair for each axis starts at the first."""
    return F.pad(crop(x, widths), [n for pair in growth(x.ndim, widths) for n in pair], value=value)


def statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Running statistics, which training updates and nothing reads."""
    return paddle.zeros([x.shape[1]], x.dtype), paddle.ones([x.shape[1]], x.dtype)


def flat(x: Tensor) -> Tensor:
    return x if x is None or x.ndim == 1 else x.reshape([-1])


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
)

# These are `paddle.f(x, ...)`, and in place `x.f_(...)`. Each has its f and the other arguments.
_METHODS = {
    **{name: (name, "") for name in _UNARY},
    "mul": ("multiply", "{1}"),
    "div": ("divide", "{1}"),
    "hypot": ("hypot", "{1}"),
    "add_scalar": ("scale", "bias={other}"),
    "mul_scalar": ("scale", "{other}"),
    "pow_scalar": ("pow", "{exponent}"),
    "lerp": ("lerp", "{1}, {2}"),
    "clamp": ("clip", "{min}, {max}"),
    "masked_fill": ("masked_fill", "{1}, {value}"),
    "cumsum": ("cumsum", "axis={dim}"),
    "cumprod": ("cumprod", "dim={dim}"),
    "addmm": ("addmm", "{1}, {2}, beta={beta}, alpha={alpha}"),
    "tril": ("tril", "{diagonal}"),
    "triu": ("triu", "{diagonal}"),
    "scatter": ("put_along_axis", "{1}, {2}, {dim}, broadcast=False"),
    "scatter_add": ("put_along_axis", "{1}, {2}, {dim}, 'add', broadcast=False"),
}
# These are `F.op(x, ...)`, and in place `F.op_(x, ...)`.
_ACTIVATIONS = {
    "relu": "{0}",
    "leaky_relu": "{0}, {negative_slope}",
    "elu": "{0}, alpha={alpha}",
    "hardtanh": "{0}, {min_val}, {max_val}",
}
_BINARY = {
    **{op: op for op in ("pow", "maximum", "minimum", "atan2", "logaddexp", "matmul", "outer")},
    **{op: op for op in ("logical_and", "logical_or")},
    "gt": "greater_than",
    "ge": "greater_equal",
    "lt": "less_than",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
}
_AXES = "{0}, axis={axis_list}, keepdim={keepdim}"
_CONVOLUTION = (
    "{0}, {1}, {2}, stride={stride}, padding={padding}, dilation={dilation}, groups={groups}"
)
_POOL = "{0}, {kernel_size}, stride={stride}, padding={padding}, ceil_mode={ceil_mode}"

_OPS: dict[str, Template] = {
    **{op: f"paddle.{f}({{0}}{rest and ', '}{rest})" for op, (f, rest) in _METHODS.items()},
    **{op: f"F.{op}({arguments})" for op, arguments in _ACTIVATIONS.items()},
    **{op: f"paddle.{name}({{0}}, {{1}})" for op, name in _BINARY.items()},
    **{op: f"paddle.{op}({{0}})" for op in ("sign", "expm1", "erf", "logical_not", "clone")},
    **{op: f"F.{op}({{0}})" for op in ("sigmoid", "silu", "mish", "softsign", "selu", "hardswish")},
    "add": scaled("paddle.add({0}, {1})", "paddle.add({0}, {alpha} * {1})"),
    "sub": scaled("paddle.subtract({0}, {1})", "paddle.subtract({0}, {alpha} * {1})"),
    "logsigmoid": "F.log_sigmoid({0})",
    "hardsigmoid": "F.hardsigmoid({0}, slope=1 / 6)",
    "celu": "F.celu({0}, alpha={alpha})",
    "gelu": "F.gelu({0}, approximate={is_tanh})",
    "softplus": "F.softplus({0}, beta={beta}, threshold={threshold})",
    "prelu": "F.prelu({0}, {1})",
    "glu": "F.glu({0}, axis={dim})",
    "where": "paddle.where({0}, {1}, {2})",
    "to": "{0}.astype({dtype_name})",
    **{op: f"paddle.{op}({_AXES})" for op in ("sum", "mean", "prod", "amax", "amin", "logsumexp")},
    **{op: f"paddle.{op}({_AXES}, unbiased={{unbiased}})" for op in ("var", "std")},
    "vector_norm": f"paddle.linalg.vector_norm({_AXES}, p={{ord}})",
    "logcumsumexp": "paddle.logcumsumexp({0}, axis={dim})",
    "cummax": "paddle.cummax({0}, axis={dim})[0]",
    **{op: f"F.{op}({{0}}, axis={{dim}})" for op in ("softmax", "log_softmax")},
    "linear": "F.linear({0}, {1}.transpose([1, 0]), {2})",
    "cholesky": "paddle.linalg.cholesky({0})",
    **{op: f"F.{op}({_CONVOLUTION})" for op in ("conv1d", "conv2d")},
    **{op: f"F.{op}({_POOL})" for op in ("max_pool1d", "max_pool2d")},
    **{op: f"F.{op}({_POOL}, exclusive={{exclusive}})" for op in ("avg_pool1d", "avg_pool2d")},
    "layer_norm": "F.layer_norm({0}, {normalized_shape}, flat({1}), flat({2}), epsilon={eps})",
    "batch_norm": Either(
        lambda call: call.operands[1] is None,
        "F.batch_norm({0}, *statistics({0}), {3}, {4}, training=True, epsilon={eps})",
        "F.batch_norm({0}, {1}, {2}, {3}, {4}, training=False, epsilon={eps})",
    ),
    "unsqueeze": "{0}.unsqueeze({dim})",
    "squeeze": "{0}.squeeze({dim})",
    "select": "{0}[{selected}]",
    "select_at": "{0}[along({0}.ndim, {dim}, {1})]",
    "slice": "{0}[{sliced}]",
    "transpose": "{0}.transpose(swapped({0}.ndim, {dim0}, {dim1}))",
    "permute": "{0}.transpose({dims})",
    "expand": "{0}.expand({size})",
    "diagonal": "paddle.diagonal({0}, {offset}, {dim1}, {dim2})",
    "unflatten": "paddle.unflatten({0}, {dim}, {sizes})",
    "unfold": "paddle.unfold({0}, {dimension}, {size}, {step})",
    "split": "paddle.split({0}, pieces({0}.shape[{dim}], {split_size}), axis={dim})",
    "unbind": "paddle.unbind({0}, axis={dim})",
    "contiguous": "{0}.contiguous()",
    "detach": "{0}.detach()",
    "reshape": "{0}.reshape({shape})",
    "flatten": "{0}.flatten({start_dim}, {end_dim})",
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
}

_IN_PLACE_OPS: dict[str, Template] = {
    **{op: f"{{0}}.{f}_({rest})" for op, (f, rest) in _METHODS.items()},
    **{op: f"F.{op}_({arguments})" for op, arguments in _ACTIVATIONS.items()},
    "add": scaled("{0}.add_({1})", "{0}.add_({alpha} * {1})"),
    "sub": scaled("{0}.subtract_({1})", "{0}.subtract_({alpha} * {1})"),
    "sigmoid": "{0}.sigmoid_()",
    "index_add": "{0}.index_add_({1}, {dim}, {alpha} * {2})",
    "fill": "{0}.fill_({value})",
    "copy": "operator.setitem({0}, ..., {1})",
}


def _drops_a_window(operands: list[Tensor], attributes: Attributes) -> bool:
    """Whether ceil mode gives a window that starts in the padding, which only PyTorch drops."""
    sizes = operands[0].shape[2:]
    axes = zip(sizes, attributes["kernel_size"], attributes["stride"], attributes["padding"])
    return attributes["ceil_mode"] and any(
        (size + 2 * padding - kernel) % stride and not overhang(size, kernel, stride, padding)
        for size, kernel, stride, padding in axes
    )


_LIMITS = [
    NO_AXIS_OF_SCALAR._replace(ops=("cumprod",)),
    Limit(
        ("layer_norm",),
        lambda operands, given: len(given["normalized_shape"]) == len(operands[0].shape),
        "a layer norm of all axes",
    ),
    Limit(("addmm",), lambda operands, _: operands[0].ndim == 0, "a 0-d input in addmm"),
    Limit(("layer_norm",), lambda _, given: given["eps"] > 0.001, "an epsilon above 0.001"),
    NO_DILATED_POOLING,
    Limit(
        ("max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d"),
        _drops_a_window,
        "a ceil mode that drops a window",
    ),
    Limit(
        ("reshape",),
        lambda _, attributes: 0 in attributes["shape"],
        "a size of 0 in reshape, where it means the operand's size",
    ),
]


def table(in_place: bool) -> OpTable:
    return OpTable(
        namespace={**vars(shapes), **globals(), "operator": operator, "paddle": paddle},
        ops=_OPS,
        in_place_ops=_IN_PLACE_OPS if in_place else {},
        derived={
            "axis_list": Derived(lambda attributes: attributes["dim"] or None),
            "unbiased": Derived(lambda attributes: attributes["correction"] == 1),
            "exclusive": Derived(lambda attributes: not attributes["count_include_pad"]),
        },
        implied={"alpha": 1, "beta": 1, "groups": 1, "keepdim": False, "ceil_mode": False},
        limits=_LIMITS,
    )
