"""Each op as MLX's own call. Reproducers copy the functions that the mappings name."""

from __future__ import annotations

import operator

from ...op_table import Either, Limit, OpTable, Template, scaled
from .. import shapes
from ..limits import NO_AXIS_OF_SCALAR, NO_NORM_OF_SEVERAL_AXES, NO_SCALED_INTEGERS, NO_WEAK_SCALARS
from ..spellings import AXES, REDUCTION_NAMES, numpy_like
from . import layers, losses, recurrent, spectral, structure

_OPS: dict[str, Template] = {
    **numpy_like("mx"),
    **{op: f"mx.{op}({{0}})" for op in ("rsqrt", "erf", "erfinv", "sigmoid", "contiguous")},
    **dict.fromkeys(("bmm", "mv", "dot"), "mx.matmul({0}, {1})"),
    **{op: f"nn.{op}({{0}})" for op in ("relu", "silu", "mish", "selu", "softsign", "hardswish")},
    "positive": "mx.positive({0})",
    "deg2rad": "mx.radians({0})",
    "rad2deg": "mx.degrees({0})",
    "clamp_min": "mx.clip({0}, {1}, None)",
    "clamp_max": "mx.clip({0}, None, {1})",
    "nan_to_num": "mx.nan_to_num(mx.where({1}, mx.nan, {0}), {nan})",
    "relu6": "nn.relu6({0})",
    "hardshrink": "nn.hard_shrink({0}, {lambd})",
    "softshrink": "nn.softshrink({0}, {lambd})",
    **{op: f"nn.{op}({{0}}, {{alpha}})" for op in ("elu", "celu")},
    "gelu": Either(
        lambda call: call.attributes["approximate"] == "tanh", "nn.gelu_approx({0})", "nn.gelu({0})"
    ),
    "hardtanh": "nn.hard_tanh({0}, {min_val}, {max_val})",
    "prelu": "nn.prelu({0}, per_channel({1}, {0}.ndim) if {0}.ndim > 1 else {1}[0])",
    "to": "{0}.astype(getattr(mx, {dtype_name}))",
    **{op: f"mx.{name}({AXES})" for op, name in REDUCTION_NAMES.items()},
    "vector_norm": Either(
        lambda call: call.attributes["dim"],
        "mx.linalg.norm({0}, {ord}, axis={only_axis}, keepdims={keepdim})",
        "mx.linalg.norm({0}.reshape(-1), {ord})",
    ),
    **{op: f"mx.{op}({{0}}, axis={{dim}})" for op in ("logcumsumexp", "cummax", "cummin")},
    "softmax": "mx.softmax({0}, axis={dim})",
    **{op: f"nn.{op}({{0}}, axis={{dim}})" for op in ("log_softmax", "softmin")},
    **dict.fromkeys(("addmm", "baddbmm"), "mx.addmm({0}, {1}, {2}, alpha={alpha}, beta={beta})"),
    "select_at": "mx.take({0}, mx.stop_gradient({1}), axis={dim})",
    "unflatten": "mx.unflatten({0}, {dim}, {sizes})",
    "split": "mx.split({0}, list(range(0, {0}.shape[{dim}], {split_size}))[1:], axis={dim})",
    "split_with_sizes": "mx.split({0}, np.cumsum({sizes})[:-1].tolist(), axis={dim})",
    "tensor_split": "mx.split({0}, [{index}], axis={dim})",
    **{f"atleast_{n}d": f"mx.atleast_{n}d({{0}})" for n in (1, 2, 3)},
    "broadcast_tensors": "mx.broadcast_arrays({0}, {1})",
    "meshgrid": "mx.meshgrid({0}, {1}, indexing='ij')",
    "clone": "mx.array({0})",
    "detach": "mx.stop_gradient({0})",
    "flatten": "mx.flatten({0}, {start_dim}, {end_dim})",
    "pad": "mx.pad(crop({0}, {pad}), growth({0}.ndim, {pad}), constant_values={value})",
    "as_strided": "mx.as_strided({0}, {size}, {stride}, {storage_offset})",
    "fill": "mx.full({0}.shape, {value}, {0}.dtype)",
    "copy": "mx.broadcast_to({1}, {0}.shape)",
}

_IN_PLACE_OPS: dict[str, Template] = {
    "add": scaled("operator.iadd({0}, {1})", "operator.iadd({0}, {alpha} * {1})"),
    "sub": scaled("operator.isub({0}, {1})", "operator.isub({0}, {alpha} * {1})"),
    "mul": "operator.imul({0}, {1})",
    "div": "operator.itruediv({0}, {1})",
    "pow": "operator.ipow({0}, {1})",
    "add_scalar": "operator.iadd({0}, {other})",
    "mul_scalar": "operator.imul({0}, {other})",
    "pow_scalar": "operator.ipow({0}, {whole_exponent})",
    "copy": "operator.setitem({0}, ..., {1})",
    "fill": "operator.setitem({0}, ..., {value})",
    "scatter": "operator.setitem({0}, positions({1}, {dim}), {2})",
    "index_copy": "operator.setitem({0}, along({0}.ndim, {dim}, {1}), {2})",
    "index_fill": "operator.setitem({0}, along({0}.ndim, {dim}, {1}), {value})",
}

_LIMITS = [
    NO_AXIS_OF_SCALAR,
    NO_NORM_OF_SEVERAL_AXES,
    NO_SCALED_INTEGERS,
    NO_WEAK_SCALARS,
    # It is documented as the maximum of its two lines.
    Limit(("leaky_relu",), lambda _, given: given["negative_slope"] > 1, "a slope above 1"),
]

TABLE = OpTable(
    namespace={
        **vars(shapes),
        **vars(layers),
        **vars(losses),
        **vars(recurrent),
        **vars(spectral),
        **vars(structure),
        "operator": operator,
    },
    ops={**_OPS, **layers.OPS, **losses.OPS, **recurrent.OPS, **spectral.OPS, **structure.OPS},
    in_place_ops=_IN_PLACE_OPS,
    derived=spectral.DERIVED,
    implied={"keepdim": False, "groups": 1},
    limits=[
        *_LIMITS,
        *layers.LIMITS,
        *losses.LIMITS,
        *recurrent.LIMITS,
        *spectral.LIMITS,
        *structure.LIMITS,
    ],
)
