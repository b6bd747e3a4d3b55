"""TensorFlow's Fourier transforms. The functions here only fit axes, lengths and scales."""

from __future__ import annotations

import math

import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from ...adapter import Tensor
from ...op_table import Limit, Template
from ..shapes import Ints


def as_complex(x: Tensor) -> Tensor:
    return x if x.dtype.is_complex else tf.complex(x, tf.zeros_like(x))


def with_lengths(x: Tensor, lengths: Ints) -> Tensor:
    """The last axes are cut short, or filled up with zeros."""
    x = x[(..., *map(slice, lengths))]
    missing = [[0, length - size] for length, size in zip(lengths, x.shape[-len(lengths) :])]
    return tf.pad(x, [[0, 0]] * (len(x.shape) - len(lengths)) + missing)


def transform(kind: str, x: Tensor, lengths: Ints, axes: Ints, norm: str) -> Tensor:
    """TensorFlow transforms the last axes, and only a real transform takes their lengths."""
    last = list(range(-len(axes), 0))
    function = getattr(tf.signal, kind + ("", "2d", "3d")[len(axes) - 1])
    x = tnp.moveaxis(x if kind == "rfft" else as_complex(x), list(axes), last)
    if "r" in kind:
        y = function(x, lengths or None)
    else:
        y = function(with_lengths(x, lengths) if lengths else x)
    count = math.prod(lengths or (x if kind == "rfft" else y).shape[-len(axes) :])
    power = {"backward": 0, "ortho": 0.5, "forward": 1}[norm] * (1 if kind[0] == "i" else -1)
    return tnp.moveaxis(y * count**power if power else y, last, list(axes))


def stft(x: Tensor, window: Tensor, hop: int, center: bool, normalized: bool) -> Tensor:
    length = window.shape[0]
    x = tf.pad(x, [[0, 0], [length // 2] * 2], "REFLECT") if center else x
    y = tf.signal.stft(x, length, hop, length, lambda _, dtype: window)
    return tf.linalg.matrix_transpose(y / math.sqrt(length) if normalized else y)


def istft(x: Tensor, window: Tensor, hop: int, normalized: bool) -> Tensor:
    """TensorFlow leaves it to the caller to divide by the overlapping windows."""
    length = window.shape[0]
    frames = tf.linalg.matrix_transpose(x * math.sqrt(length) if normalized else x)
    y = tf.signal.inverse_stft(frames, length, hop, length, lambda _, dtype: window)
    envelope = tf.signal.overlap_and_add(tf.tile(window[None] * window, [x.shape[2], 1]), hop)
    middle = slice(length // 2, -(length // 2) or None)
    return y[:, middle] / envelope[middle]


_KINDS = ("fft", "ifft", "rfft", "irfft")
_ONE_AXIS = "{0}, [{length}] if {length} else [], [{dim}], {norm}"

OPS: dict[str, Template] = {
    **{op: f"transform('{op}', {_ONE_AXIS})" for op in _KINDS},
    **{
        op + end: f"transform('{op}', {{0}}, {{size}}, {{dim}}, {{norm}})"
        for op in _KINDS
        for end in "2n"
    },
    **{op: f"tf.signal.{op}({{0}}, {{dim}})" for op in ("fftshift", "ifftshift")},
    "stft": "stft({0}, {1}, {hop_length}, {center}, {normalized})",
    "istft": "istft({0}, tf.math.real({1}), {hop_length}, {normalized})",
}

LIMITS = [
    # tf.signal.fftnd and its relatives have no gradient.
    Limit(
        [f"{op}n" for op in _KINDS],
        lambda _, given: len(given["dim"]) > 3,
        "a gradient of a transform over more than three axes",
    ),
    Limit(
        ("stft",),
        lambda operands, given: operands[0].dtype.is_complex or not given["onesided"],
        "a two-sided stft",
    ),
]
