"""Each op as PyTorch's own call, in a spelling that every version from 1.13 on accepts."""

from __future__ import annotations

import torch
from torch.nn import functional

from ...op_table import Derived, Either, OpTable, Template
from ..spellings import TORCH_FUNCTIONAL, TORCH_METHODS
from . import layers, spectral, variants

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "bool": torch.bool,
    "i64": torch.int64,
}
TYPES = {**DTYPES, "c128": torch.complex128, "c64": torch.complex64}

_UNARY = (
    *("neg", "abs", "sign", "floor", "sqrt", "rsqrt", "reciprocal", "square"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logit", "erf", "erfc", "sinc"),
    *("sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "relu", "sigmoid"),
    *("ceil", "round", "trunc", "frac", "erfinv", "lgamma", "digamma"),
    *("sgn", "deg2rad", "rad2deg"),
)
_BINARY = (
    *("mul", "div", "pow", "atan2", "hypot", "xlogy"),
    *("ldexp", "copysign", "fmod", "remainder", "nextafter", "clamp_min", "clamp_max"),
)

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
    "tril": ("tril", "{diagonal}"),
    "triu": ("triu", "{diagonal}"),
    "fill": ("fill", "{value}"),
    "scatter": ("scatter", "{dim}, {1}, {2}"),
    "scatter_add": ("scatter_add", "{dim}, {1}, {2}"),
    "index_add": ("index_add", "{dim}, {1}, {2}, alpha={alpha}"),
    "put": ("put", "{1}, {2}, accumulate={accumulate}"),
    **{
        op: (op, "{1}, {2}, beta={beta}, alpha={alpha}")
        for op in ("addmm", "addmv", "addr", "baddbmm", "addbmm")
    },
    "index_copy": ("index_copy", "{dim}, {1}, {2}"),
    "index_fill": ("index_fill", "{dim}, {1}, {value}"),
    "index_put": ("index_put", "({1}, {2}), {3}, accumulate={accumulate}"),
    "index_reduce": ("index_reduce", "{dim}, {1}, {2}, {reduce}, include_self={include_self}"),
    "scatter_reduce": ("scatter_reduce", "{dim}, {1}, {2}, {reduce}, include_self={include_self}"),
    "mvlgamma": ("mvlgamma", "{p}"),
    "masked_scatter": ("masked_scatter", "{1}, {2}"),
}

# These are `F.op(x, ...)`, and in place the same with `inplace=True`.
_ACTIVATIONS = {
    **dict.fromkeys(("silu", "mish", "selu", "hardsigmoid", "hardswish", "relu6"), "{0}"),
    "threshold": "{0}, {threshold}, {value}",
    "leaky_relu": "{0}, {negative_slope}",
    "elu": "{0}, alpha={alpha}",
    "celu": "{0}, alpha={alpha}",
    "hardtanh": "{0}, {min_val}, {max_val}",
}

_PLAIN_BINARY = (
    *("maximum", "minimum", "logaddexp", "matmul", "outer"),
    *("fmax", "fmin", "logaddexp2", "bmm", "mv", "dot", "kron", "take"),
    *("gt", "ge", "lt", "le", "eq", "ne", "logical_and", "logical_or"),
)
_SPECIAL = ("i0", "i0e", "i1", "i1e", "ndtr", "log_ndtr", "ndtri", "erfcx", "entr")
_PACKED = "{0}.clone(memory_format=torch.contiguous_format)"


def _reduction(function: str, extra: str = "", dim: str = "{dim}", everywhere: str = "") -> Either:
    """An empty `dim` means all axes here, and several things in PyTorch."""
    return Either(
        lambda call: call.attributes["dim"],
        f"torch.{function}({{0}}, dim={dim}, keepdim={{keepdim}}{extra})",
        f"torch.{function}({{0}}{everywhere}{extra})",
    )


_OPS: dict[str, Template] = {
    **TORCH_METHODS,
    **TORCH_FUNCTIONAL,
    **{op: f"torch.{f}({{0}}{rest and ', '}{rest})" for op, (f, rest) in _METHODS.items()},
    **{op: f"F.{op}({arguments})" for op, arguments in _ACTIVATIONS.items()},
    **{op: f"torch.{op}({{0}}, {{1}})" for op in _PLAIN_BINARY},
    **{op: f"torch.special.{op}({{0}})" for op in _SPECIAL},
    "polygamma": "torch.polygamma({n}, {0})",
    "xlog1py": "torch.special.xlog1py({0}, {1})",
    "logsigmoid": "F.logsigmoid({0})",
    "softsign": "F.softsign({0})",
    "gelu": "F.gelu({0}, approximate={approximate})",
    "glu": "F.glu({0}, dim={dim})",
    "logical_not": "torch.logical_not({0})",
    "where": "torch.where({0}, {1}, {2})",
    "to": "{0}.to({dtype})",
    "sum": _reduction("sum"),
    "mean": _reduction("mean"),
    "prod": _reduction("prod", dim="{only_axis}"),
    **{f"typed_{op}": _reduction(op, ", dtype={dtype}") for op in ("sum", "mean")},
    "typed_prod": _reduction("prod", ", dtype={dtype}", dim="{only_axis}"),
    **{
        f"typed_{op}": f"torch.{op}({{0}}, dim={{dim}}, dtype={{dtype}})"
        for op in ("cumsum", "cumprod", "softmax", "log_softmax")
    },
    "amax": _reduction("amax"),
    "amin": _reduction("amin"),
    "logsumexp": _reduction("logsumexp", everywhere=", dim=list(range({0}.dim()))"),
    "var": _reduction("var", ", correction={correction}", everywhere=", dim=None"),
    "std": _reduction("std", ", correction={correction}", everywhere=", dim=None"),
    "vector_norm": _reduction("linalg.vector_norm", ", ord={ord}"),
    **{
        op: _reduction(op, ", correction={correction}", everywhere=", dim=None")
        for op in ("var_mean", "std_mean")
    },
    "norm": _reduction("norm", ", p={ord}"),
    "as_strided_copy": (
        f"torch.as_strided_copy({_PACKED}, {{size}}, {{stride}}, {{storage_offset}})"
    ),
    "view_as_complex": f"torch.view_as_complex({_PACKED})",
    "logcumsumexp": "torch.logcumsumexp({0}, dim={dim})",
    "cummax": "torch.cummax({0}, dim={dim}).values",
    "softmax": "torch.softmax({0}, dim={dim})",
    "log_softmax": "torch.log_softmax({0}, dim={dim})",
    "softmin": "F.softmin({0}, dim={dim})",
    "cummin": "torch.cummin({0}, dim={dim}).values",
    "sort": "torch.sort({0}, dim={dim}, descending={descending}).values",
    "topk": "torch.topk({0}, {k}, dim={dim}, largest={largest}).values",
    "kthvalue": "torch.kthvalue({0}, {k}, dim={dim}, keepdim={keepdim}).values",
    **{
        op: f"torch.{op}({{0}}, dim={{dim}}, keepdim={{keepdim}}).values"
        for op in ("median", "max", "min")
    },
    "quantile": "torch.quantile({0}, {q}, dim={dim}, keepdim={keepdim})",
    "einsum": "torch.einsum({equation}, {operands})",
    "tensordot": "torch.tensordot({0}, {1}, dims=({dims_a}, {dims_b}))",
    "cross": "torch.linalg.cross({0}, {1}, dim={dim})",
    "trace": "torch.trace({0})",
    "diag_embed": "torch.diag_embed({0}, {offset}, {dim1}, {dim2})",
    "matrix_norm": "torch.linalg.matrix_norm({0}, {matrix_ord}, keepdim={keepdim})",
    **{op: f"torch.linalg.{op}({{0}})" for op in ("cholesky", "det", "inv", "matrix_exp")},
    "slogdet": "torch.linalg.slogdet({0}).logabsdet",
    "matrix_power": "torch.linalg.matrix_power({0}, {n})",
    "solve": "torch.linalg.solve({0}, {1}, left={left})",
    "solve_triangular": (
        "torch.linalg.solve_triangular({0}, {1}, upper={upper}, left={left}"
        ", unitriangular={unitriangular})"
    ),
    "cholesky_solve": "torch.cholesky_solve({0}, {1}, upper={upper})",
    "cholesky_inverse": "torch.cholesky_inverse({0}, upper={upper})",
    "narrow": "{0}.narrow({dim}, {start}, {length})",
    "movedim": "{0}.movedim({source}, {destination})",
    "select": "{0}.select({dim}, {index})",
    "select_at": "{0}.select({dim}, int({1}))",
    "transpose": "{0}.transpose({dim0}, {dim1})",
    "permute": "{0}.permute({dims})",
    "slice": "{0}[{sliced}]",
    "diagonal": "{0}.diagonal({offset}, {dim1}, {dim2})",
    "unflatten": "{0}.unflatten({dim}, {sizes})",
    "unfold": "{0}.unfold({dimension}, {size}, {step})",
    "split": "{0}.split({split_size}, dim={dim})",
    "unbind": "{0}.unbind({dim})",
    "clone": "{0}.clone()",
    "cat": "torch.cat({operands}, dim={dim})",
    "stack": "torch.stack({operands}, dim={dim})",
    "flip": "torch.flip({0}, {dims})",
    "roll": "torch.roll({0}, {shift}, {dim})",
    "repeat": "{0}.repeat({repeats})",
    "pad": "F.pad({0}, {pad}, value={value})",
    # Under vmap the target must have rows if the source has, which a clone would not give it.
    "copy": "({0} + torch.zeros_like({1}, dtype={0}.dtype)).copy_({1})",
    "gather": "torch.gather({0}, {dim}, {1})",
    "index_select": "torch.index_select({0}, {dim}, {1})",
    **{
        f"partial_{op}": f"torch.{op}({{0}}, {_METHODS[op][1]})"
        for op in ("scatter", "scatter_add", "scatter_reduce")
    },
    "select_scatter": "torch.select_scatter({0}, {1}, {dim}, {index})",
    "slice_scatter": "torch.slice_scatter({0}, {1}, {dim}, {start}, {end}, {step})",
    "diagonal_scatter": "torch.diagonal_scatter({0}, {1}, {offset}, {dim1}, {dim2})",
    "as_strided": _PACKED + ".as_strided({size}, {stride}, {storage_offset})",
    "as_strided_scatter": _PACKED + ".as_strided_scatter({1}, {size}, {stride}, {storage_offset})",
    "repeat_interleave": "torch.repeat_interleave({0}, {repeats}, dim={dim})",
    "rot90": "torch.rot90({0}, {k}, {dims})",
    "diff": "torch.diff({0}, n={n}, dim={dim})",
}

_IN_PLACE_OPS: dict[str, Template] = {
    **{op: f"{{0}}.{f}_({rest})" for op, (f, rest) in _METHODS.items()},
    **{op: f"F.{op}({arguments}, inplace=True)" for op, arguments in _ACTIVATIONS.items()},
    "copy": "{0}.copy_({1})",
    "zero": "{0}.zero_()",
}


def table(**spelt_otherwise: Template) -> OpTable:
    dtype = Derived(
        lambda attributes: TYPES[attributes["dtype"]],
        lambda attributes: str(TYPES[attributes["dtype"]]),
    )
    off = dict.fromkeys(("keepdim", "ceil_mode", "accumulate", "antialias", "descending"), False)
    return OpTable(
        namespace={**spectral.NAMES, **variants.NAMES, "torch": torch, "F": functional},
        ops={**_OPS, **layers.OPS, **spectral.OPS, **variants.OPS, **spelt_otherwise},
        in_place_ops=_IN_PLACE_OPS,
        derived={"dtype": dtype, **layers.DERIVED},
        implied={"alpha": 1, "beta": 1, "groups": 1, "reduction": "mean", **off},
        limits=layers.LIMITS,
    )
