"""JAX's windows, resampling and normalization. The functions here only fit shapes."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
from jax import lax, nn
from jax.scipy import ndimage

from ...adapter import Tensor
from ...op_table import Attributes, Derived, Either, Limit, Template
from ..limits import no_groups
from ..shapes import Ints, batch_axes, channel_affine, counted, per_channel, pool_widths


def convolve(
    x: Tensor, weight: Tensor, stride: Ints, padding: Ints, dilation: Ints, groups: int
) -> Tensor:
    pairs = list(zip(padding, padding))
    return lax.conv_general_dilated(x, weight, stride, pairs, None, dilation, None, groups)


def max_pool(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> Tensor:
    pairs = pool_widths(x.shape, kernel, stride, padding, ceil_mode, dilation)
    window, steps, gaps = ([1, 1, *sizes] for sizes in (kernel, stride, dilation))
    return lax.reduce_window(x, -math.inf, lax.max, window, steps, pairs, window_dilation=gaps)


def avg_pool(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool, count_padding: bool
) -> Tensor:
    pairs = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    window, steps = [1, 1, *kernel], [1, 1, *stride]
    ones = counted(x.shape, padding, pairs, count_padding).astype(x.dtype)
    counts = lax.reduce_window(ones, 0.0, lax.add, window, steps, "VALID")
    return lax.reduce_window(x, 0.0, lax.add, window, steps, pairs) / counts


def convolve_transposed(
    x: Tensor, weight: Tensor, stride: Ints, padding: Ints, output_padding: Ints, dilation: Ints
) -> Tensor:
    edges = [gap * (size - 1) - cut for size, gap, cut in zip(weight.shape[2:], dilation, padding)]
    pairs = [(edge, edge + extra) for edge, extra in zip(edges, output_padding)]
    layout = lax.conv_dimension_numbers(x.shape, weight.shape, None)
    return lax.conv_transpose(x, weight, stride, pairs, dilation, layout, transpose_kernel=True)


def patches(x: Tensor, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints) -> Tensor:
    pairs = list(zip(padding, padding))
    return lax.collapse(
        lax.conv_general_dilated_patches(x, kernel, stride, pairs, None, dilation), 2
    )


def grid_sample(x: Tensor, grid: Tensor, order: int, edge: str, align_corners: bool) -> Tensor:
    """A grid lists the axes from the last, and runs from -1 to 1 on each."""

    def sample(image: Tensor, points: Tensor) -> Tensor:
        axes = zip(jnp.unstack(points, axis=-1)[::-1], image.shape)
        places = [(t * (size - align_corners) + size - 1) / 2 for t, size in axes]
        return ndimage.map_coordinates(image, places, order, edge)

    return jax.vmap(jax.vmap(sample, (0, None)))(x, grid)


def standardize(x: Tensor, axes: Ints, eps: float) -> Tensor:
    """With jnp.var, as nn.standardize's own variance is documented to cancel."""
    return nn.standardize(x, axes, variance=jnp.var(x, axes, keepdims=True), epsilon=eps)


def batch_norm(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> Tensor:
    if mean is None:
        return channel_affine(standardize(x, batch_axes(x.ndim), eps), weight, bias)
    mean, variance = per_channel(mean, x.ndim), per_channel(variance, x.ndim)
    return channel_affine(nn.standardize(x, None, mean, variance, eps), weight, bias)


def group_norm(x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    grouped = x.reshape(len(x), groups, math.prod(x.shape[1:]) // groups)
    return channel_affine(standardize(grouped, (2,), eps).reshape(x.shape), weight, bias)


def attend(query: Tensor, key: Tensor, value: Tensor, **options: object) -> Tensor:
    """JAX has the heads after the positions."""
    swapped = [x.swapaxes(1, 2) for x in (query, key, value)]
    return nn.dot_product_attention(*swapped, **options).swapaxes(1, 2)


def _with_bias(call: str, axes: int) -> Either:
    return Either(
        lambda call: call.operands[2] is None, call, f"{call} + {{2}}[:{', None' * axes}]"
    )


_CONVOLUTIONS = {
    "conv": "convolve({0}, {1}, {stride}, {padding}, {dilation}, {groups})",
    "conv_transpose": (
        "convolve_transposed({0}, {1}, {stride}, {padding}, {output_padding}, {dilation})"
    ),
}
_POOLS = {
    "max_pool": "max_pool({0}, {kernel_size}, {stride}, {padding}, {dilation}, {ceil_mode})",
    "avg_pool": (
        "avg_pool({0}, {kernel_size}, {stride}, {padding}, {ceil_mode}, {count_include_pad})"
    ),
}
_PADS = {
    **{f"reflection_pad{n}d": "reflect" for n in (1, 2, 3)},
    **{f"replication_pad{n}d": "edge" for n in (1, 2, 3)},
    "circular_pad": "wrap",
}

OPS: dict[str, Template] = {
    **{f"{op}{n}d": _with_bias(call, n) for op, call in _CONVOLUTIONS.items() for n in (1, 2, 3)},
    **{f"{op}{n}d": call for op, call in _POOLS.items() for n in (1, 2, 3)},
    "im2col": "patches({0}, {kernel_size}, {stride}, {padding}, {dilation})",
    **{
        op: f"jnp.pad({{0}}, pad_widths({{0}}.ndim, {{pad}}), {mode!r})"
        for op, mode in _PADS.items()
    },
    "interpolate": "jax.image.resize({0}, [*{0}.shape[:2], *{size}], {method}, {antialias})",
    "grid_sample": "grid_sample({0}, {1}, {order}, {edge}, {align_corners})",
    "layer_norm": "affine(standardize({0}, last_axes({normalized_shape}), {eps}), {1}, {2})",
    "batch_norm": "batch_norm({0}, {1}, {2}, {3}, {4}, {eps})",
    "group_norm": "group_norm({0}, {num_groups}, {1}, {2}, {eps})",
    "instance_norm": "channel_affine(standardize({0}, batch_axes({0}.ndim)[1:], {eps}), {1}, {2})",
    "scaled_dot_product_attention": (
        "attend({0}, {1}, {2}, bias={3}, mask={4}, is_causal={is_causal}, scale={scale} or None)"
    ),
    "embedding": "jnp.take({0}, {1}, axis=0)",
}

_METHODS = {"nearest-exact": "nearest", "linear": "linear", "bicubic": "cubic-pytorch"}


def _edge(attributes: Attributes) -> str:
    reflection = "mirror" if attributes["align_corners"] else "reflect"
    return {"zeros": "constant", "border": "nearest"}.get(attributes["padding_mode"], reflection)


DERIVED = {
    "method": Derived(lambda attributes: _METHODS[attributes["mode"]]),
    "order": Derived(lambda attributes: int(attributes["mode"] == "bilinear")),
    "edge": Derived(_edge),
}
LIMITS = [
    no_groups([f"conv_transpose{n}d" for n in (1, 2, 3)], "a transposed convolution in groups"),
    # JAX's "area" weighs a pixel by its overlap, and PyTorch's counts it whole.
    Limit(
        ("interpolate",),
        lambda _, attributes: attributes["mode"] not in _METHODS or attributes["align_corners"],
        "resizing with aligned corners, or by PyTorch's nearest or area",
    ),
    Limit(
        ("grid_sample",), lambda _, attributes: attributes["mode"] == "bicubic", "cubic sampling"
    ),
    Limit(
        ("scaled_dot_product_attention",),
        lambda operands, _: operands[1].shape != operands[2].shape,
        "attention with values of another width than the keys",
    ),
]
