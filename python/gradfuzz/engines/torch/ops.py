"""Each op as PyTorch's own call, in a spelling that every version from 1.13 on accepts."""

from __future__ import annotations

import torch
from torch.nn import functional

from ...op_table import Derived, Either, OpTable, Template

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "bool": torch.bool,
    "i64": torch.int64,
}

_UNARY = (
    *("neg", "abs", "sign", "floor", "sqrt", "rsqrt", "reciprocal", "square"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logit", "erf", "erfc", "sinc"),
    *("sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "relu", "sigmoid"),
)
_BINARY = ("mul", "div", "pow", "atan2", "hypot", "xlogy")

# These are `torch.f(x, ...)`, and in place `x.f_(...)`. Each has its f and the other arguments.
_METHODS = {
    **{name: (name, "") for name in _UNARY},
    **{name: (name, "{1}") for name in _BINARY},
    "add": ("add", "{1}, alpha={alpha}"),
    "sub": ("sub", "{1}, alpha={alpha}"),
    "add_scalar": ("add", "{other}"),
    "mul_scalar": ("mul", "{other}"),
    "pow_scalar": ("pow", "{exponent}"),
    "lerp": ("lerp", "{1}, {2}"),
    "addcmul": ("addcmul", "{1}, {2}, value={value}"),
    "addcdiv": ("addcdiv", "{1}, {2}, value={value}"),
    "clamp": ("clamp", "{min}, {max}"),
    "masked_fill": ("masked_fill", "{1}, {value}"),
    "cumsum": ("cumsum", "dim={dim}"),
    "cumprod": ("cumprod", "dim={dim}"),
    "addmm": ("addmm", "{1}, {2}, beta={beta}, alpha={alpha}"),
    "tril": ("tril", "{diagonal}"),
    "triu": ("triu", "{diagonal}"),
    "fill": ("fill", "{value}"),
    "scatter": ("scatter", "{dim}, {1}, {2}"),
    "scatter_add": ("scatter_add", "{dim}, {1}, {2}"),
    "index_add": ("index_add", "{dim}, {1}, {2}, alpha={alpha}"),
    "put": ("put", "{1}, {2}, accumulate={accumulate}"),
}

# These are `F.op(x, ...)`, and in place the same with `inplace=True`.
_ACTIVATIONS = {
    **dict.fromkeys(("silu", "mish", "selu", "hardsigmoid", "hardswish"), "{0}"),
    "leaky_relu": "{0}, {negative_slope}",
    "elu": "{0}, alpha={alpha}",
    "celu": "{0}, alpha={alpha}",
    "hardtanh": "{0}, {min_val}, {max_val}",
}

_PLAIN_BINARY = (
    *("maximum", "minimum", "logaddexp", "matmul", "outer"),
    *("gt", "ge", "lt", "le", "eq", "ne", "logical_and", "logical_or"),
)
_CONVOLUTION = (
    "{0}, {1}, {2}, stride={stride}, padding={padding}, dilation={dilation}, groups={groups}"
)
_POOL = "{0}, {kernel_size}, stride={stride}, padding={padding}, ceil_mode={ceil_mode}"


def _reduction(function: str, extra: str = "", dim: str = "{dim}", everywhere: str = "") -> Either:
    """An empty `dim` means all axes here, and several things in PyTorch."""
    return Either(
        lambda call: call.attributes["dim"],
        f"torch.{function}({{0}}, dim={dim}, keepdim={{keepdim}}{extra})",
        f"torch.{function}({{0}}{everywhere}{extra})",
    )


_OPS: dict[str, Template] = {
    **{op: f"torch.{f}({{0}}{rest and ', '}{rest})" for op, (f, rest) in _METHODS.items()},
    **{op: f"F.{op}({arguments})" for op, arguments in _ACTIVATIONS.items()},
    **{op: f"torch.{op}({{0}}, {{1}})" for op in _PLAIN_BINARY},
    "logsigmoid": "F.logsigmoid({0})",
    "softsign": "F.softsign({0})",
    "gelu": "F.gelu({0}, approximate={approximate})",
    "softplus": "F.softplus({0}, beta={beta}, threshold={threshold})",
    "prelu": "F.prelu({0}, {1})",
    "glu": "F.glu({0}, dim={dim})",
    "logical_not": "torch.logical_not({0})",
    "where": "torch.where({0}, {1}, {2})",
    "to": "{0}.to({dtype})",
    "sum": _reduction("sum"),
    "mean": _reduction("mean"),
    "prod": _reduction("prod", dim="{only_axis}"),
    "amax": _reduction("amax"),
    "amin": _reduction("amin"),
    "logsumexp": _reduction("logsumexp", everywhere=", dim=list(range({0}.dim()))"),
    "var": _reduction("var", ", correction={correction}", everywhere=", dim=None"),
    "std": _reduction("std", ", correction={correction}", everywhere=", dim=None"),
    "vector_norm": _reduction("linalg.vector_norm", ", ord={ord}"),
    "logcumsumexp": "torch.logcumsumexp({0}, dim={dim})",
    "cummax": "torch.cummax({0}, dim={dim}).values",
    "softmax": "torch.softmax({0}, dim={dim})",
    "log_softmax": "torch.log_softmax({0}, dim={dim})",
    "linear": "F.linear({0}, {1}, {2})",
    "cholesky": "torch.linalg.cholesky({0})",
    "conv1d": f"F.conv1d({_CONVOLUTION})",
    "conv2d": f"F.conv2d({_CONVOLUTION})",
    "max_pool1d": f"F.max_pool1d({_POOL}, dilation={{dilation}})",
    "max_pool2d": f"F.max_pool2d({_POOL}, dilation={{dilation}})",
    "avg_pool1d": f"F.avg_pool1d({_POOL}, count_include_pad={{count_include_pad}})",
    "avg_pool2d": f"F.avg_pool2d({_POOL}, count_include_pad={{count_include_pad}})",
    "layer_norm": "F.layer_norm({0}, {normalized_shape}, weight={1}, bias={2}, eps={eps})",
    "batch_norm": Either(
        lambda call: call.operands[1] is None,
        "F.batch_norm({0}, None, None, weight={3}, bias={4}, training=True, eps={eps})",
        "F.batch_norm({0}, {1}, {2}, weight={3}, bias={4}, training=False, eps={eps})",
    ),
    "unsqueeze": "{0}.unsqueeze({dim})",
    "select": "{0}.select({dim}, {index})",
    "select_at": "{0}.select({dim}, int({1}))",
    "transpose": "{0}.transpose({dim0}, {dim1})",
    "permute": "{0}.permute({dims})",
    "slice": "{0}[{sliced}]",
    "squeeze": "{0}.squeeze({dim})",
    "expand": "{0}.expand({size})",
    "diagonal": "{0}.diagonal({offset}, {dim1}, {dim2})",
    "unflatten": "{0}.unflatten({dim}, {sizes})",
    "unfold": "{0}.unfold({dimension}, {size}, {step})",
    "split": "{0}.split({split_size}, dim={dim})",
    "unbind": "{0}.unbind({dim})",
    "clone": "{0}.clone()",
    "contiguous": "{0}.contiguous()",
    "detach": "{0}.detach()",
    "reshape": "{0}.reshape({shape})",
    "flatten": "{0}.flatten({start_dim}, {end_dim})",
    "cat": "torch.cat({operands}, dim={dim})",
    "stack": "torch.stack({operands}, dim={dim})",
    "flip": "torch.flip({0}, {dims})",
    "roll": "torch.roll({0}, {shift}, {dim})",
    "repeat": "{0}.repeat({repeats})",
    "pad": "F.pad({0}, {pad}, value={value})",
    "copy": "{0}.clone().copy_({1})",
    "gather": "torch.gather({0}, {dim}, {1})",
    "index_select": "torch.index_select({0}, {dim}, {1})",
}

_IN_PLACE_OPS: dict[str, Template] = {
    **{op: f"{{0}}.{f}_({rest})" for op, (f, rest) in _METHODS.items()},
    **{op: f"F.{op}({arguments}, inplace=True)" for op, arguments in _ACTIVATIONS.items()},
    "copy": "{0}.copy_({1})",
}


def table(**spelt_otherwise: Template) -> OpTable:
    dtype = Derived(
        lambda attributes: DTYPES[attributes["dtype"]],
        lambda attributes: str(DTYPES[attributes["dtype"]]),
    )
    off = dict.fromkeys(("keepdim", "ceil_mode", "accumulate"), False)
    return OpTable(
        namespace={"torch": torch, "F": functional},
        ops={**_OPS, **spelt_otherwise},
        in_place_ops=_IN_PLACE_OPS,
        derived={"dtype": dtype},
        implied={"alpha": 1, "beta": 1, "groups": 1, **off},
    )
