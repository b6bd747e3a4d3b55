"""Mappings that several frameworks spell alike."""

from __future__ import annotations

from ..op_table import Template, biased, scaled

AXES = "{0}, axis={axes}, keepdims={keepdim}"
REDUCTION_NAMES = {
    **{op: op for op in ("sum", "mean", "prod", "logsumexp")},
    "amax": "max",
    "amin": "min",
}
BINARY_NAMES = {
    **{op: op for op in ("maximum", "minimum", "logical_and", "logical_or")},
    "mul": "multiply",
    "div": "divide",
    "gt": "greater",
    "ge": "greater_equal",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
}

OPERATORS: dict[str, Template] = {
    "add": scaled("{0} + {1}", "{0} + {alpha} * {1}"),
    "sub": scaled("{0} - {1}", "{0} - {alpha} * {1}"),
    "add_scalar": "{0} + {other}",
    "mul_scalar": "{0} * {other}",
    "select": "{0}[{selected}]",
    "slice": "{0}[{sliced}]",
}
TORCH_METHODS = {
    "unsqueeze": "{0}.unsqueeze({dim})",
    "squeeze": "{0}.squeeze({dim})",
    "expand": "{0}.expand({size})",
    "reshape": "{0}.reshape({shape})",
    "flatten": "{0}.flatten({start_dim}, {end_dim})",
    "contiguous": "{0}.contiguous()",
    "detach": "{0}.detach()",
    "index": "{0}[{1}, {2}]",
}
# For a framework whose `F` follows torch.nn.functional.
TORCH_FUNCTIONAL = {
    "tanhshrink": "F.tanhshrink({0})",
    **{op: f"F.{op}({{0}}, {{lambd}})" for op in ("hardshrink", "softshrink")},
    "softplus": "F.softplus({0}, beta={beta}, threshold={threshold})",
    "prelu": "F.prelu({0}, {1})",
    "pixel_shuffle": "F.pixel_shuffle({0}, {upscale_factor})",
    "pixel_unshuffle": "F.pixel_unshuffle({0}, {downscale_factor})",
    **{f"reflection_pad{n}d": "F.pad({0}, {pad}, mode='reflect')" for n in (1, 2, 3)},
    **{f"replication_pad{n}d": "F.pad({0}, {pad}, mode='replicate')" for n in (1, 2, 3)},
    "circular_pad": "F.pad({0}, {pad}, mode='circular')",
    "grid_sample": "F.grid_sample({0}, {1}, {mode}, {padding_mode}, align_corners={align_corners})",
    "affine_grid": "F.affine_grid({0}, {size}, align_corners={align_corners})",
    "instance_norm": "F.instance_norm({0}, weight={1}, bias={2}, eps={eps})",
    "local_response_norm": "F.local_response_norm({0}, {size}, {alpha}, {beta}, {k})",
    "embedding": "F.embedding({1}, {0})",
}

# In these, `xp` is the module that follows NumPy.
_NUMPY_UNARY = (
    *("abs", "sign", "floor", "sqrt", "reciprocal", "square", "exp", "expm1", "logical_not"),
    *("log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("ceil", "round", "trunc", "trace"),
)
_NUMPY_BINARY = {
    **BINARY_NAMES,
    **{op: op for op in ("logaddexp", "matmul", "outer", "remainder", "kron", "take")},
    "pow": "power",
    "atan2": "arctan2",
}
_NUMPY = {
    **{op: f"xp.{op}({{0}})" for op in _NUMPY_UNARY},
    **{f"a{op}": f"xp.arc{op}({{0}})" for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{op: f"xp.{name}({{0}}, {{1}})" for op, name in _NUMPY_BINARY.items()},
    "neg": "-{0}",
    "pow_scalar": "{0} ** {whole_exponent}",
    "leaky_relu": "nn.leaky_relu({0}, {negative_slope})",
    "logsigmoid": "nn.log_sigmoid({0})",
    "softplus": "xp.where({beta} * {0} > {threshold}, {0}, nn.softplus({beta} * {0}) / {beta})",
    "glu": "nn.glu({0}, axis={dim})",
    "clamp": "xp.clip({0}, {min}, {max})",
    "where": "xp.where({0}, {1}, {2})",
    "masked_fill": "xp.where({1}, {value}, {0})",
    **{op: f"xp.{op}({AXES}, ddof={{correction}})" for op in ("var", "std")},
    **{op: f"xp.{op}({{0}}, axis={{dim}}, keepdims={{keepdim}})" for op in ("max", "min")},
    **{op: f"xp.{op}({{0}}, axis={{dim}})" for op in ("cumsum", "cumprod")},
    "einsum": "xp.einsum({equation}, *{operands})",
    **{op: f"xp.linalg.{op}({{0}})" for op in ("cholesky", "det", "inv")},
    **{op: f"xp.{op}({{0}}, {{diagonal}})" for op in ("tril", "triu")},
    "unsqueeze": "xp.expand_dims({0}, {dim})",
    "squeeze": "xp.squeeze({0}, {dim}) if {0}.shape[{dim}] == 1 else {0}",
    "movedim": "xp.moveaxis({0}, {source}, {destination})",
    "transpose": "xp.swapaxes({0}, {dim0}, {dim1})",
    "permute": "xp.transpose({0}, {dims})",
    "expand": "xp.broadcast_to({0}, {size})",
    "diagonal": "xp.diagonal({0}, {offset}, {dim1}, {dim2})",
    "unbind": "xp.unstack({0}, axis={dim})",
    "reshape": "{0}.reshape({shape})",
    "cat": "xp.concatenate({operands}, axis={dim})",
    "stack": "xp.stack({operands}, axis={dim})",
    "flip": "xp.flip({0}, {dims})",
    "roll": "xp.roll({0}, {shift}, axis={dim})",
    "repeat": "xp.tile({0}, {repeats})",
    "repeat_interleave": "xp.repeat({0}, {repeats}, axis={dim})",
    "diff": "xp.diff({0}, {n}, axis={dim})",
    "gather": "xp.take_along_axis(cropped({0}, {1}, {dim}), {1}, axis={dim})",
    "index_select": "xp.take({0}, {1}, axis={dim})",
    "index_add": "{0}.at[along({0}.ndim, {dim}, {1})].add({alpha} * {2})",
    "index": "{0}[{1}, {2}]",
}


def fourier_transforms(
    module: str,
    axis: str,
    axes: str,
    kinds: str = "fft ifft rfft irfft hfft ihfft",
    suffixes: str = "2n",
) -> dict[str, Template]:
    """`axis` and `axes` are the names of those arguments, for one axis and for several."""
    one = f"({{0}}, {{length_or_none}}, {axis}={{dim}}, norm={{norm}})"
    several = f"({{0}}, {{size_or_none}}, {axes}={{dim}}, norm={{norm}})"
    return {
        **{op: f"{module}.{op}{one}" for op in kinds.split()},
        **{op + end: f"{module}.{op}{end}{several}" for op in kinds.split() for end in suffixes},
        **{op: f"{module}.{op}({{0}}, {axes}={{dim}})" for op in ("fftshift", "ifftshift")},
    }


def numpy_like(module: str) -> dict[str, Template]:
    """For a framework whose `module` follows NumPy, with activations in `nn` and with `x.at`."""
    named = {op: template.replace("xp.", f"{module}.") for op, template in _NUMPY.items()}
    return {**OPERATORS, **named, "linear": biased("{0} @ {1}.T")}
