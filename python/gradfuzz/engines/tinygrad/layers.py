"""tinygrad's windows, normalization, layers and losses. The functions here only fit shapes."""

from __future__ import annotations

import math

import tinygrad
from tinygrad import nn

from ...adapter import Tensor
from ...op_table import Limit, Template
from ..shapes import Ints, affine, batch_axes


def batch_norm(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> Tensor:
    if mean is None:
        variance, mean = x.var_mean(batch_axes(x.ndim), correction=0)
    return x.batchnorm(weight, bias, mean, (variance + eps).rsqrt())


def rms_norm(x: Tensor, shape: Ints, weight: Tensor, eps: float) -> Tensor:
    """nn.RMSNorm takes one axis."""
    layer = nn.RMSNorm(math.prod(shape), eps, elementwise_affine=False)
    return affine(layer(x.flatten(-len(shape))).reshape(x.shape), weight, None)


def attend(operands: list[Tensor], is_causal: bool, scale: float) -> Tensor:
    """Its scale is fixed."""
    query, key, value, bias, mask = operands
    query = query * (scale * math.sqrt(query.shape[-1])) if scale else query
    mask = mask if bias is None else bias
    return query.scaled_dot_product_attention(key, value, mask, is_causal=is_causal)


def dropout(x: Tensor, p: float) -> Tensor:
    with tinygrad.Context(TRAINING=1):
        return x.dropout(p)


def dropout_attention(operands: list[Tensor], p: float, is_causal: bool) -> Tensor:
    """With an identity matrix beside the values, attention gives its weights too."""
    query, key, value, _ = operands
    batch, heads, keys, width = value.shape
    unit = tinygrad.Tensor.eye(keys, dtype=value.dtype).expand(batch, heads, keys, keys)
    with tinygrad.Context(TRAINING=1):
        y = query.scaled_dot_product_attention(key, value.cat(unit, dim=-1), None, p, is_causal)
    return y.split([width, keys], -1)


def embedding(weight: Tensor, indices: Tensor) -> Tensor:
    layer = nn.Embedding(1, 1)
    layer.weight = weight
    return layer(indices)


def lstm_cell(operands: list[Tensor]) -> Tensor:
    layer = nn.LSTMCell(1, 1)
    x, hidden, cell, layer.weight_ih, layer.weight_hh, layer.bias_ih, layer.bias_hh = operands
    return layer(x, (hidden, cell))


_WINDOW = "stride={stride}, padding={padding}"
_POOL = f"tuple({{kernel_size}}), {_WINDOW}, ceil_mode={{ceil_mode}}"
_FILTER = f"{{1}}, {{2}}, {_WINDOW}, dilation={{dilation}}, groups={{groups}}"
# Each of these calls serves any number of spatial axes.
_OF_EACH_RANK = {
    "conv": f"conv2d({_FILTER})",
    "conv_transpose": f"conv_transpose2d({_FILTER}, output_padding={{output_padding}})",
    "max_pool": f"max_pool2d({_POOL}, dilation={{dilation}})",
    "avg_pool": f"avg_pool2d({_POOL}, count_include_pad={{count_include_pad}})",
    "max_unpool": "max_unpool2d({1}, output_size={output_size})",
    "reflection_pad": "pad({pad}, 'reflect')",
    "replication_pad": "pad({pad}, 'replicate')",
}
_PLAIN = "{0}.shape[1], {eps}, affine=False)({0}), {1}, {2}"

OPS: dict[str, Template] = {
    **{f"{op}{n}d": f"{{0}}.{call}" for op, call in _OF_EACH_RANK.items() for n in (1, 2, 3)},
    "circular_pad": "{0}.pad({pad}, 'circular')",
    "interpolate": "{0}.interpolate({size}, {mode}, {align_corners})",
    "layer_norm": "affine({0}.layernorm(last_axes({normalized_shape}), {eps}), {1}, {2})",
    "batch_norm": "batch_norm({0}, {1}, {2}, {3}, {4}, {eps})",
    "group_norm": f"channel_affine(nn.GroupNorm({{num_groups}}, {_PLAIN})",
    "instance_norm": f"channel_affine(nn.InstanceNorm({_PLAIN})",
    "rms_norm": "rms_norm({0}, {normalized_shape}, {1}, {eps})",
    "normalize": "{0}.normalize({p}, {dim}, {eps})",
    "scaled_dot_product_attention": "attend({operands}, {is_causal}, {scale})",
    "dropout": "dropout({0}, {p})",
    "dropout_attention": "dropout_attention({operands}, {p}, {is_causal})",
    "embedding": "embedding({0}, {1})",
    "lstm_cell": "lstm_cell({operands})",
    "binary_cross_entropy": "{0}.binary_crossentropy({1}, {reduction})",
    "binary_cross_entropy_with_logits": "{0}.binary_crossentropy_logits({1}, {reduction}, {3})",
    "cross_entropy": (
        "{0}.transpose(1, -1)"
        ".sparse_categorical_crossentropy({1}, {ignore_index}, {label_smoothing}, {reduction})"
    ),
    "nll_loss": "{0}.nll_loss({1}, {2}, {ignore_index}, {reduction})",
}

LIMITS = [
    Limit(
        ("interpolate",),
        lambda _, given: given["mode"] in ("bicubic", "area") or given["antialias"],
        "this kind of resampling",
    ),
    Limit(
        ("binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy"),
        lambda operands, _: operands[2] is not None,
        "weights in this loss",
    ),
    Limit(
        ("cross_entropy",), lambda _, given: given["ignore_index"] == -1, "-1 as an ignored class"
    ),
    Limit(("normalize",), lambda _, given: math.isinf(given["p"]), "the maximum norm"),
]
