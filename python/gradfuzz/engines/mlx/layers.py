"""MLX's windows, normalization and other layers. The functions here only fit shapes."""

from __future__ import annotations

import math

import mlx.core as mx
from mlx import nn

from ...adapter import Tensor
from ...op_table import Attributes, Limit, Template
from ..limits import NO_DILATED_POOLING, no_groups
from ..shapes import Ints, channel_affine, counted, pool_widths


def convolve(x: Tensor, weight: Tensor, bias: Tensor, **options: object) -> Tensor:
    """MLX has the channels last."""
    y = mx.conv_general(mx.moveaxis(x, 1, -1), mx.moveaxis(weight, 1, -1), **options)
    return mx.moveaxis(y if bias is None else y + bias, -1, 1)


def convolve_transposed(
    x: Tensor, weight: Tensor, bias: Tensor, groups: int = 1, **options: Ints
) -> Tensor:
    function = [mx.conv_transpose1d, mx.conv_transpose2d, mx.conv_transpose3d][x.ndim - 3]
    filters = mx.flatten(mx.moveaxis(mx.unflatten(weight, 0, (groups, -1)), 1, -1), 0, 1)
    sizes = {name: tuple(each) if x.ndim > 3 else each[0] for name, each in options.items()}
    y = function(mx.moveaxis(x, 1, -1), filters, groups=groups, **sizes)
    return mx.moveaxis(y if bias is None else y + bias, -1, 1)


def with_channels_last(layer: Tensor, x: Tensor) -> Tensor:
    return mx.moveaxis(layer(mx.moveaxis(x, 1, -1)), -1, 1)


def pool(layers: list[Tensor], x: Tensor, kernel: Ints, stride: Ints) -> Tensor:
    return with_channels_last(layers[len(kernel) - 1](tuple(kernel), tuple(stride)), x)


def max_pool(x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool) -> Tensor:
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    padded = mx.pad(x, widths, constant_values=-math.inf)
    return pool([nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d], padded, kernel, stride)


def avg_pool(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool, count_padding: bool
) -> Tensor:
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    ones = mx.array(counted(x.shape, padding, widths, count_padding), x.dtype)
    layers = [nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d]
    return pool(layers, mx.pad(x, widths), kernel, stride) / pool(layers, ones, kernel, stride)


def layer_norm(x: Tensor, shape: Ints, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """mx.fast.layer_norm takes one axis."""
    weight, bias = (v if v is None else v.reshape(-1) for v in (weight, bias))
    return mx.fast.layer_norm(x.reshape(-1, math.prod(shape)), weight, bias, eps).reshape(x.shape)


def batch_norm(x: Tensor, vectors: list[Tensor], eps: float) -> Tensor:
    mean, variance, weight, bias = vectors
    layer = nn.BatchNorm(x.shape[1], eps, track_running_stats=mean is not None)
    layer.weight = mx.ones(x.shape[1], x.dtype) if weight is None else weight
    layer.bias = mx.zeros(x.shape[1], x.dtype) if bias is None else bias
    if mean is not None:
        layer.running_mean, layer.running_var = mean, variance
        layer.eval()
    y = mx.moveaxis(x, 1, -1)
    return mx.moveaxis(layer(y.reshape(-1, x.shape[1])).reshape(y.shape), -1, 1)


def group_norm(x: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float) -> Tensor:
    layer = nn.GroupNorm(groups, x.shape[1], eps, affine=False, pytorch_compatible=True)
    return channel_affine(with_channels_last(layer, x), weight, bias)


def rms_norm(x: Tensor, shape: Ints, weight: Tensor, eps: float) -> Tensor:
    """mx.fast.rms_norm takes one axis."""
    weight = weight if weight is None else weight.reshape(-1)
    return mx.fast.rms_norm(x.reshape(-1, math.prod(shape)), weight, eps).reshape(x.shape)


def upsample(x: Tensor, size: Ints, mode: str, align_corners: bool, antialias: bool) -> Tensor:
    scales = [new / old for new, old in zip(size, x.shape[2:])]
    mode = {"nearest-exact": "nearest", "bicubic": "cubic"}.get(mode, mode)
    return with_channels_last(nn.Upsample(scales, mode, align_corners, antialias), x)


def attend(operands: list[Tensor], is_causal: bool, scale: float) -> Tensor:
    query, key, value, bias, mask = operands
    mask = "causal" if is_causal else mask if bias is None else bias
    scale = scale or query.shape[-1] ** -0.5
    return mx.fast.scaled_dot_product_attention(query, key, value, scale=scale, mask=mask)


def bilinear(first: Tensor, second: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    layer = nn.Bilinear(1, 1, 1, bias=False)
    layer.weight = weight.swapaxes(1, 2)
    if bias is not None:
        layer.bias = bias
    return layer(first, second)


def multi_head_attention(operands: list[Tensor], heads: int) -> Tensor:
    """The layer has the batch first, and a projection of its own for each sequence."""
    *sequences, in_weight, out_weight, in_bias, out_bias = operands
    layer = nn.MultiHeadAttention(out_weight.shape[0], heads)
    projections = [layer.query_proj, layer.key_proj, layer.value_proj, layer.out_proj]
    weights = [*mx.split(in_weight, 3), out_weight]
    biases = [*([None] * 3 if in_bias is None else mx.split(in_bias, 3)), out_bias]
    for projection, weight, bias in zip(projections, weights, biases):
        projection.weight = weight
        if bias is not None:
            projection.bias = bias
    return layer(*[x.swapaxes(0, 1) for x in sequences]).swapaxes(0, 1)


def _lacks_resampling(operands: list[Tensor], given: Attributes) -> bool:
    """Its nearest neighbour is PyTorch's only at a whole scale, and it rounds a size down."""
    sizes = list(zip(given["size"], operands[0].shape[2:]))
    if given["mode"].startswith("nearest"):
        return any(new % old for new, old in sizes)
    return given["mode"] == "area" or any(int(new / old * old) != new for new, old in sizes)


_CONVOLUTION = (
    "convolve({0}, {1}, {2}, stride={stride}, padding={padding}, kernel_dilation={dilation}"
    ", groups={groups})"
)
_POOL = "{0}, {kernel_size}, {stride}, {padding}, {ceil_mode}"
_TRANSPOSED = (
    "convolve_transposed({0}, {1}, {2}, stride={stride}, padding={padding}, dilation={dilation}"
    ", output_padding={output_padding}, groups={groups})"
)
_RANKS = ("1d", "2d", "3d")
_PAD = "mx.pad({0}, pad_widths({0}.ndim, {pad})"

OPS: dict[str, Template] = {
    **{f"conv{rank}": _CONVOLUTION for rank in _RANKS},
    **{f"conv_transpose{rank}": _TRANSPOSED for rank in _RANKS},
    **{f"max_pool{rank}": f"max_pool({_POOL})" for rank in _RANKS},
    **{f"avg_pool{rank}": f"avg_pool({_POOL}, {{count_include_pad}})" for rank in _RANKS},
    **{f"reflection_pad{rank}": f"{_PAD}, 'reflect')" for rank in _RANKS},
    **{f"replication_pad{rank}": f"{_PAD}, 'edge')" for rank in _RANKS},
    "interpolate": "upsample({0}, {size}, {mode}, {align_corners}, {antialias})",
    "layer_norm": "layer_norm({0}, {normalized_shape}, {1}, {2}, {eps})",
    "batch_norm": "batch_norm({0}, [{1}, {2}, {3}, {4}], {eps})",
    "group_norm": "group_norm({0}, {1}, {2}, {num_groups}, {eps})",
    "instance_norm": (
        "channel_affine(with_channels_last(nn.InstanceNorm({0}.shape[1], {eps}), {0}), {1}, {2})"
    ),
    "rms_norm": "rms_norm({0}, {normalized_shape}, {1}, {eps})",
    "scaled_dot_product_attention": "attend({operands}, {is_causal}, {scale})",
    "embedding": "{0}[{1}]",
    "bilinear": "bilinear({0}, {1}, {2}, {3})",
    "multi_head_attention_forward": "multi_head_attention({operands}, {num_heads})",
    "dropout": "nn.Dropout({p})({0})",
    **{f"dropout{n}d": f"with_channels_last(nn.Dropout{n}d({{p}}), {{0}})" for n in (2, 3)},
}

LIMITS = [
    NO_DILATED_POOLING,
    no_groups(("conv3d", "conv_transpose2d", "conv_transpose3d"), "groups in this convolution"),
    Limit(("interpolate",), _lacks_resampling, "this kind of resampling"),
    Limit(
        ("scaled_dot_product_attention",),
        lambda operands, given: given["is_causal"] and operands[0].shape[2] != operands[1].shape[2],
        "a causal mask that is aligned with the first key",
    ),
]
