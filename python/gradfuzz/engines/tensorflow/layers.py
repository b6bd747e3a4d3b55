"""TensorFlow's windows, normalization, layers and losses. The functions here only fit shapes."""

from __future__ import annotations

import math

import tensorflow as tf

from ...adapter import Tensor, Tensors
from ...op_table import Either, Limit, Template
from ..limits import NO_DILATED_POOLING, no_groups
from ..shapes import Ints, batch_axes, channel_affine, counted, crop, per_channel, pool_widths


def as_images(x: Tensor) -> Tensor:
    """With two or three spatial axes and the channels last, the one layout that the CPU has."""
    x = x[:, :, None] if len(x.shape) == 3 else x
    return tf.transpose(x, [0, *range(2, len(x.shape)), 1])


def from_images(images: Tensor, rank: int) -> Tensor:
    x = tf.transpose(images, [0, len(images.shape) - 1, *range(1, len(images.shape) - 1)])
    return x[:, :, 0] if rank == 3 else x


def planar(sizes: Ints, filler: int) -> list[int]:
    return [filler] * (2 - len(sizes)) + list(sizes)


def as_filters(weight: Tensor) -> Tensor:
    images = as_images(weight)
    return tf.transpose(images, [*range(1, len(images.shape)), 0])


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, stride: Ints, padding: Ints, dilation: Ints
) -> Tensor:
    filters = as_filters(weight)
    pairs = [[width, width] for width in [0, *planar(padding, 0), 0]]
    if len(x.shape) == 5:
        padded = tf.pad(as_images(x), pairs)
        y = tf.nn.conv3d(padded, filters, [1, *stride, 1], "VALID", dilations=[1, *dilation, 1])
    else:
        y = tf.nn.conv2d(
            as_images(x), filters, planar(stride, 1), pairs, "NHWC", planar(dilation, 1)
        )
    return from_images(y if bias is None else tf.nn.bias_add(y, bias), len(x.shape))


def convolve_transposed(
    operands: list[Tensor], stride: Ints, padding: Ints, extra: Ints, dilation: Ints
) -> Tensor:
    """The padding is cut from the whole result."""
    x, weight, bias = operands
    axes = zip(x.shape[2:], weight.shape[2:], stride, dilation, extra)
    sizes = [(size - 1) * step + (k - 1) * gap + 1 + more for size, k, step, gap, more in axes]
    shape = [x.shape[0], *planar(sizes, 1), weight.shape[1]]
    steps, gaps = planar(stride, 1), planar(dilation, 1)
    y = tf.nn.conv_transpose(as_images(x), as_filters(weight), shape, steps, "VALID", None, gaps)
    y = crop(from_images(y, len(x.shape)), [-width for width in padding[::-1] for _ in range(2)])
    return channel_affine(y, None, bias)


def pool(function: Tensor, x: Tensor, kernel: Ints, stride: Ints) -> Tensor:
    pooled = function(as_images(x), planar(kernel, 1), planar(stride, 1), "VALID")
    return from_images(pooled, len(x.shape))


def max_pool(x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool) -> Tensor:
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    return pool(tf.nn.max_pool, tf.pad(x, widths, constant_values=-math.inf), kernel, stride)


def avg_pool(
    x: Tensor, kernel: Ints, stride: Ints, padding: Ints, ceil_mode: bool, count_padding: bool
) -> Tensor:
    widths = pool_widths(x.shape, kernel, stride, padding, ceil_mode)
    ones = tf.constant(counted(x.shape, padding, widths, count_padding), x.dtype)
    share = pool(tf.nn.avg_pool, ones, kernel, stride)
    return pool(tf.nn.avg_pool, tf.pad(x, widths), kernel, stride) / share


def layer_norm(x: Tensor, axes: Ints, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, axes, keepdims=True), bias, weight, eps)


def batch_norm(x: Tensor, vectors: list[Tensor], eps: float) -> Tensor:
    rank = len(x.shape)
    mean, variance, weight, bias = [v if v is None else per_channel(v, rank) for v in vectors]
    if mean is None:
        mean, variance = tf.nn.moments(x, batch_axes(rank), keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, bias, weight, eps)


def local_response_norm(x: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    images = as_images(tf.reshape(x, [*x.shape[:2], math.prod(x.shape[2:])]))
    y = tf.nn.local_response_normalization(images, size // 2, k, alpha / size, beta)
    return tf.reshape(from_images(y, 3), x.shape)


def regrouped(x: Tensor, groups: int) -> Tensor:
    """TensorFlow has the channel as the faster axis within a block, and PyTorch as the slower."""
    blocks = tf.reshape(x, [x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])
    return tf.reshape(tf.transpose(blocks, [0, 2, 1, 3, 4]), x.shape)


def pixel_shuffle(x: Tensor, factor: int) -> Tensor:
    images = as_images(regrouped(x, x.shape[1] // factor**2))
    return from_images(tf.nn.depth_to_space(images, factor), 4)


def pixel_unshuffle(x: Tensor, factor: int) -> Tensor:
    return regrouped(from_images(tf.nn.space_to_depth(as_images(x), factor), 4), factor**2)


def im2col(x: Tensor, kernel: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Tensor:
    images = tf.pad(as_images(x), [[width, width] for width in [0, *padding, 0]])
    window = [[1, *sizes, 1] for sizes in (kernel, stride, dilation)]
    y = regrouped(
        from_images(tf.image.extract_patches(images, *window, "VALID"), 4), math.prod(kernel)
    )
    return tf.reshape(y, [*y.shape[:2], math.prod(y.shape[2:])])


def resize(x: Tensor, size: Ints, exact: bool) -> Tensor:
    y = tf.raw_ops.ResizeNearestNeighbor(
        images=as_images(x), size=planar(size, 1), half_pixel_centers=exact
    )
    return from_images(y, len(x.shape))


def embedding_bag(weight: Tensor, indices: Tensor, factors: Tensor, mode: str) -> Tensor:
    ids, factors = [v if v is None else tf.RaggedTensor.from_tensor(v) for v in (indices, factors)]
    return tf.nn.embedding_lookup_sparse(weight, ids, factors, mode)


def normalize(x: Tensor, p: float, axis: int, eps: float) -> Tensor:
    norm = tf.math.real(tf.linalg.normalize(x, p, axis=axis)[1])
    return x / tf.cast(tf.maximum(norm, eps), x.dtype)


def block_lstm(x: Tensor, hidden: Tensor, memory: Tensor, parameters: Tensors) -> Tensors:
    """One direction of one layer. It gives the hidden state and the memory after each step."""
    no_peephole = tf.zeros_like(hidden[0])
    _, memories, _, _, _, _, hiddens = tf.raw_ops.BlockLSTMV2(
        seq_len_max=x.shape[0],
        x=x,
        cs_prev=memory,
        h_prev=hidden,
        w=tf.transpose(tf.concat(parameters[:2], 1)),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=sum(parameters[2:], tf.tile(no_peephole, [4])),
    )
    return [hiddens, memories]


def lstm(operands: Tensors, bidirectional: bool, batch_first: bool) -> Tensors:
    x, hidden, memory, *parameters = operands
    x = tf.transpose(x, [1, 0, 2]) if batch_first else x
    each = len(parameters) // hidden.shape[0]
    sides: Tensors = []
    last = []
    for k in range(hidden.shape[0]):
        step = -1 if sides else 1
        own = parameters[k * each : (k + 1) * each]
        hiddens, memories = block_lstm(x[::step], hidden[k], memory[k], own)
        sides.append(hiddens[::step])
        last.append((hiddens[-1], memories[-1]))
        if len(sides) > bidirectional:
            x, sides = tf.concat(sides, 2), []
    return [tf.transpose(x, [1, 0, 2]) if batch_first else x, *map(tf.stack, zip(*last))]


def reduced(each: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return each
    return tf.reduce_mean(each) if reduction == "mean" else tf.reduce_sum(each)


def cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor, ignored: int, reduction: str
) -> Tensor:
    kept = tf.not_equal(target, ignored)
    classes = tf.where(kept, target, tf.zeros_like(target))
    weights = tf.cast(kept, x.dtype) * (1 if weight is None else tf.gather(weight, classes))
    logits = x if len(x.shape) == 2 else tf.transpose(x, [0, 2, 1])
    each = tf.nn.sparse_softmax_cross_entropy_with_logits(classes, logits) * weights
    total = reduced(each, reduction.replace("mean", "sum"))
    return total / tf.reduce_sum(weights) if reduction == "mean" else total


def ctc_loss(
    logits: Tensor, targets: Tensor, steps: Ints, lengths: Ints, blank: int, reduction: str
) -> Tensor:
    each = tf.nn.ctc_loss(targets, logits, lengths, steps, blank_index=blank)
    return reduced(each / [max(n, 1) for n in lengths] if reduction == "mean" else each, reduction)


_POOL = "{0}, {kernel_size}, {stride}, {padding}, {ceil_mode}"
_OF_EACH_RANK = {
    "conv": "convolve({0}, {1}, {2}, {stride}, {padding}, {dilation})",
    "conv_transpose": (
        "convolve_transposed({operands}, {stride}, {padding}, {output_padding}, {dilation})"
    ),
    "max_pool": f"max_pool({_POOL})",
    "avg_pool": f"avg_pool({_POOL}, {{count_include_pad}})",
    "reflection_pad": "tf.pad({0}, pad_widths(len({0}.shape), {pad}), 'REFLECT')",
}
_WEIGHTED = "reduced(affine(tf.nn.%s, {2}, None), {reduction})"
_TRANSPOSED = ("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")

OPS: dict[str, Template] = {
    **{f"{op}{n}d": call for op, call in _OF_EACH_RANK.items() for n in (1, 2, 3)},
    "im2col": "im2col({0}, {kernel_size}, {dilation}, {padding}, {stride})",
    "pixel_shuffle": "pixel_shuffle({0}, {upscale_factor})",
    "pixel_unshuffle": "pixel_unshuffle({0}, {downscale_factor})",
    "interpolate": "resize({0}, {size}, {mode} == 'nearest-exact')",
    "layer_norm": "layer_norm({0}, last_axes({normalized_shape}), {1}, {2}, {eps})",
    "batch_norm": "batch_norm({0}, [{1}, {2}, {3}, {4}], {eps})",
    "local_response_norm": "local_response_norm({0}, {size}, {alpha}, {beta}, {k})",
    "normalize": "normalize({0}, {p}, {dim}, {eps})",
    "dropout": "tf.nn.dropout({0}, {p})",
    **{
        f"dropout{n}d": f"tf.nn.dropout({{0}}, {{p}}, noise_shape=[*{{0}}.shape[:2]{', 1' * n}])"
        for n in (1, 2, 3)
    },
    "lstm": "lstm({operands}, {bidirectional}, {batch_first})",
    "embedding": "tf.nn.embedding_lookup({0}, {1})",
    "embedding_bag": "embedding_bag({0}, {1}, {2}, {mode})",
    "binary_cross_entropy_with_logits": Either(
        lambda call: call.operands[3] is None,
        _WEIGHTED % "sigmoid_cross_entropy_with_logits({1}, {0})",
        _WEIGHTED % "weighted_cross_entropy_with_logits({1}, {0}, {3})",
    ),
    "cross_entropy": "cross_entropy({0}, {1}, {2}, {ignore_index}, {reduction})",
    "poisson_nll_loss": "reduced(tf.nn.log_poisson_loss({1}, {0}, {full}), {reduction})",
    "ctc_loss": "ctc_loss({0}, {1}, {input_lengths}, {target_lengths}, {blank}, {reduction})",
}

LIMITS = [
    NO_DILATED_POOLING,
    no_groups(("conv1d", "conv2d", "conv3d", *_TRANSPOSED), "a gradient in groups"),
    Limit(
        _TRANSPOSED,
        lambda _, given: any(
            n >= step for n, step in zip(given["output_padding"], given["stride"])
        ),
        "an output padding as large as the stride",
    ),
    Limit(
        [op for op in OPS if op.startswith("reflection_pad")],
        lambda operands, _: 0 in operands[0].shape,
        "a reflection of an empty tensor",
    ),
    Limit(("pixel_shuffle",), lambda _, given: given["upscale_factor"] == 1, "a factor of 1"),
    Limit(("pixel_unshuffle",), lambda _, given: given["downscale_factor"] == 1, "a factor of 1"),
    # The other methods are documented to give float32.
    Limit(
        ("interpolate",),
        lambda _, given: len(given["size"]) > 2 or not given["mode"].startswith("nearest"),
        "this kind of resampling",
    ),
    Limit(("local_response_norm",), lambda _, given: given["size"] % 2 == 0, "an even window"),
    Limit(("embedding_bag",), lambda _, given: given["mode"] == "max", "the maximum of a bag"),
    Limit(("cross_entropy",), lambda _, given: given["label_smoothing"], "label smoothing"),
    Limit(("poisson_nll_loss",), lambda _, given: not given["log_input"], "a plain rate"),
]
