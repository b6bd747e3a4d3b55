"""Convolutions, pooling, resampling, normalization and other layers, as Paddle's own calls."""

from __future__ import annotations

from typing import Any

import paddle

from ...adapter import Tensor
from ...op_table import Attributes, Derived, Either, Limit, Template
from ..limits import NO_DILATED_POOLING
from ..shapes import overhang


def statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Running statistics, which training updates and nothing reads."""
    return paddle.zeros([x.shape[1]], x.dtype), paddle.ones([x.shape[1]], x.dtype)


def flat(x: Tensor) -> Tensor:
    return x if x is None or x.ndim == 1 else x.reshape([-1])


def mode_for(x: Tensor, mode: str) -> str:
    return ("linear", "bilinear", "trilinear")[x.ndim - 3] if mode == "linear" else mode


def attention(query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
    """Paddle has the heads after the positions."""
    order = [0, 2, 1, 3]
    operands = [x.transpose(order) for x in (query, key, value)]
    return paddle.nn.functional.scaled_dot_product_attention(*operands, **options).transpose(order)


def _ranks(op: str, template: str, ranks: tuple[int, ...] = (1, 2, 3)) -> dict[str, Template]:
    """With the number of spatial axes in place of each `#`."""
    return {op.replace("#", str(n)): template.replace("#", str(n)) for n in ranks}


_CONVOLUTION = (
    "{0}, {1}, {2}, stride={stride}, padding={padding}, dilation={dilation}, groups={groups}"
)
_POOL = "{0}, {kernel_size}, stride={stride}, padding={padding}, ceil_mode={ceil_mode}"
_PATCHES = "{kernel_size}, strides={stride}, paddings={padding}, dilations={dilation}"
_ATTENTION = "attention({0}, {1}, {2}, attn_mask=%s, is_causal={is_causal}, scale={given_scale})"

OPS: dict[str, Template] = {
    **_ranks("conv#d", f"F.conv#d({_CONVOLUTION})"),
    **_ranks(
        "conv_transpose#d", f"F.conv#d_transpose({_CONVOLUTION}, output_padding={{output_padding}})"
    ),
    **_ranks("max_pool#d", f"F.max_pool#d({_POOL})"),
    **_ranks("avg_pool#d", f"F.avg_pool#d({_POOL}, exclusive={{exclusive}})"),
    **_ranks("adaptive_avg_pool#d", "F.adaptive_avg_pool#d({0}, {output_size})"),
    **_ranks("adaptive_max_pool#d", "F.adaptive_max_pool#d({0}, {output_size})"),
    **_ranks(
        "lp_pool#d",
        "F.lp_pool#d({0}, {norm_type}, {kernel_size}, stride={stride}, ceil_mode={ceil_mode})",
        (1, 2),
    ),
    **_ranks(
        "max_unpool#d", "F.max_unpool#d({0}, {1}, 2, output_size=[*{0}.shape[:2], *{output_size}])"
    ),
    "im2col": f"F.unfold({{0}}, {_PATCHES})",
    "col2im": f"F.fold({{0}}, {{output_size}}, {_PATCHES})",
    "channel_shuffle": "F.channel_shuffle({0}, {groups})",
    "interpolate": (
        "F.interpolate({0}, {size}, mode=mode_for({0}, {mode}), align_corners={align_corners}"
        ", antialias={antialias})"
    ),
    "layer_norm": "F.layer_norm({0}, {normalized_shape}, flat({1}), flat({2}), epsilon={eps})",
    "batch_norm": Either(
        lambda call: call.operands[1] is None,
        "F.batch_norm({0}, *statistics({0}), {3}, {4}, training=True, epsilon={eps})",
        "F.batch_norm({0}, {1}, {2}, {3}, {4}, training=False, epsilon={eps})",
    ),
    "group_norm": "F.group_norm({0}, {num_groups}, weight={1}, bias={2}, epsilon={eps})",
    # Its only kernel is for CUDA.
    "rms_norm": "F.rms_norm({0}, {normalized_shape}, {1}, eps={eps})[0]",
    "weight_norm": "paddle.nn.utils.weight_norm_hook._weight_norm({0}, flat({1}), {dim})",
    "scaled_dot_product_attention": Either(
        lambda call: call.operands[4] is None, _ATTENTION % "{3}", _ATTENTION % "{4}"
    ),
    "bilinear": Either(
        lambda call: call.operands[3] is None,
        "F.bilinear({0}, {1}, {2})",
        "F.bilinear({0}, {1}, {2}, {3}.unsqueeze(0))",
    ),
}

DERIVED = {
    "exclusive": Derived(lambda attributes: not attributes["count_include_pad"]),
    "given_scale": Derived(lambda attributes: attributes["scale"] or None),
}


def _drops_a_window(operands: list[Tensor], attributes: Attributes) -> bool:
    """Whether ceil mode gives a window that starts in the padding, which only PyTorch drops."""
    sizes = operands[0].shape[2:]
    paddings = attributes.get("padding", [0] * len(sizes))
    axes = zip(sizes, attributes["kernel_size"], attributes["stride"], paddings)
    return attributes["ceil_mode"] and any(
        (size + 2 * padding - kernel) % stride and not overhang(size, kernel, stride, padding)
        for size, kernel, stride, padding in axes
    )


def _cuts_a_window(operands: list[Tensor], attributes: Attributes) -> bool:
    """PyTorch scales the sum over such a window up to a whole one's, and Paddle does not."""
    axes = zip(operands[0].shape[2:], attributes["kernel_size"], attributes["stride"])
    return attributes["ceil_mode"] and any((size - kernel) % step for size, kernel, step in axes)


LIMITS = [
    Limit(
        ("layer_norm",),
        lambda operands, given: len(given["normalized_shape"]) == len(operands[0].shape),
        "a layer norm of all axes",
    ),
    Limit(("layer_norm",), lambda _, given: given["eps"] > 0.001, "an epsilon above 0.001"),
    NO_DILATED_POOLING,
    Limit(
        [op for op in OPS if op.startswith(("max_pool", "avg_pool"))],
        _drops_a_window,
        "a ceil mode that drops a window",
    ),
    Limit(("lp_pool1d", "lp_pool2d"), _cuts_a_window, "a ceil mode that cuts a window"),
    Limit(("interpolate",), lambda _, given: given["mode"] == "nearest-exact", "nearest-exact"),
    Limit(
        ("interpolate",),
        lambda operands, given: given["mode"] == "nearest" and operands[0].ndim == 3,
        "nearest interpolation along one axis",
    ),
    Limit(
        ("affine_grid",),
        lambda _, given: given["align_corners"] and 1 in given["size"][2:],
        "aligned corners of a single pixel",
    ),
    Limit(("grid_sample",), lambda _, given: given["mode"] == "bicubic", "bicubic sampling"),
]
