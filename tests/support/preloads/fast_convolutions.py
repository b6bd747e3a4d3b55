"""Replaces PyTorch's convolutions by the algorithms that cuDNN may choose.

CONVOLUTION is `fft`, `winograd2` or `winograd4`, the last two with the size of their tiles. All are
written in differentiable ops, so the backward passes go through the same transforms. FAULT breaks
the gradient of the input: `zero`, `doubled` or `one-element`.
"""

import os

import torch
import torch.nn.functional as F

ALGORITHM = os.environ["CONVOLUTION"]
FAULT = os.environ.get("FAULT")


def fft(x, w):
    axes = tuple(range(2, x.dim()))
    # As in cuDNN, each axis is padded to a power of two.
    sizes = [1 << (size - 1).bit_length() for size in x.shape[2:]]
    image, filters = torch.fft.fftn(x, sizes, axes), torch.fft.fftn(w, sizes, axes)
    y = torch.fft.ifftn((image[:, None] * filters.conj()).sum(2), sizes, axes).real
    for axis in axes:
        y = y.narrow(axis, 0, x.shape[axis] - w.shape[axis] + 1)
    return y


def toom_cook(tile):
    """The three matrices of F(tile, 3), which interpolates at 0, 1, -1, 2, -2 and infinity."""
    points = torch.tensor([0, 1, -1, 2, -2][: tile + 1], dtype=torch.float64)

    def powers(count):
        return torch.cat([points[:, None] ** torch.arange(count), torch.eye(count)[-1:]])

    scales = (points[:, None] - points + torch.eye(tile + 1)).prod(1)
    scales = torch.cat([scales, torch.ones(1)])[:, None]
    return (scales * powers(tile + 2).inverse().T).round(), powers(3) / scales, powers(tile).T


def along(matrix, x, axis):
    return (x.movedim(axis, -1)[..., None, :] * matrix.to(x.dtype)).sum(-1).movedim(-1, axis)


def resized(x, axis, start, size):
    padding = [0, 0] * (x.dim() - 1 - axis) + [0, start + size]
    return F.pad(x, padding).narrow(axis, start, size)


def winograd(x, w):
    axes, tile = x.dim() - 2, int(ALGORITHM[-1])
    sizes = [a - b + 1 for a, b in zip(x.shape[2:], w.shape[2:])]
    for axis, size in enumerate(sizes, 2):
        if w.shape[axis] > 3:
            rest = w.shape[axis] - 3
            first = winograd(x.narrow(axis, 0, size + 2), w.narrow(axis, 0, 3))
            return first + winograd(x.narrow(axis, 3, size + rest - 1), w.narrow(axis, 3, rest))
    to_image, to_filter, back = toom_cook(tile)
    for axis, size in enumerate(sizes, 2):
        tiles = resized(x, axis, 0, -(-size // tile) * tile + 2).unfold(axis, tile + 2, tile)
        x, w = along(to_image, tiles, -1), along(to_filter, resized(w, axis, 0, 3), axis)
    y = (x[:, None] * w.reshape(*w.shape[:2], *[1] * axes, *w.shape[2:])).sum(2)
    for axis, size in enumerate(sizes, 2):
        y = along(back, y, 2 + axes).movedim(2 + axes, axis + 1).flatten(axis, axis + 1)
        y = y.narrow(axis, 0, size)
    return y


def spread(x, steps):
    """With zeros between its elements."""
    for axis, step in enumerate(steps, 2):
        length = (x.shape[axis] - 1) * step + 1
        parts = [x] + [torch.zeros_like(x)] * (step - 1)
        x = torch.stack(parts, axis + 1).flatten(axis, axis + 1).narrow(axis, 0, length)
    return x


def with_fault(x):
    factors = torch.full_like(x, {"zero": 0, "doubled": 2, "one-element": 1}[FAULT]).flatten()
    if FAULT == "one-element":
        factors[-1] = -1
    return x.detach() + factors.view(x.shape) * (x - x.detach())


def correlate(x, w, bias, widths, groups):
    dtype = x.dtype
    wide = torch.float64 if dtype == torch.float64 else torch.float32
    x = F.pad(x.to(wide), [width for pair in reversed(widths) for width in pair])
    algorithm = fft if ALGORITHM == "fft" else winograd
    y = torch.cat(list(map(algorithm, x.chunk(groups, 1), w.to(wide).chunk(groups))), 1)
    return (y if bias is None else y + bias.view(-1, *[1] * (x.dim() - 2))).to(dtype)


def convolution(x, w, bias, stride, padding, dilation, groups=1):
    y = correlate(x, spread(w, dilation), bias, [(width, width) for width in padding], groups)
    return y[(..., *(slice(None, None, step) for step in stride))]


def transposed(x, w, bias, stride, padding, dilation, output_padding, groups=1):
    w = w.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    w = spread(w, dilation).flip(list(range(2, w.dim())))
    widths = [(size - 1, size - 1 + extra) for size, extra in zip(w.shape[2:], output_padding)]
    y = correlate(spread(x, stride), w, bias, widths, groups)
    for axis, width in enumerate(padding, 2):
        y = y.narrow(axis, width, y.shape[axis] - 2 * width)
    return y


def replace(name, fast):
    direct = getattr(F, name)

    def call(x, *arguments, **options):
        if x.numel() == 0:
            return direct(x, *arguments, **options)
        if torch.is_autocast_enabled("cpu") and x.dtype != torch.float64:
            dtype = torch.get_autocast_dtype("cpu")
            cast = [y.to(dtype) if torch.is_tensor(y) else y for y in (x, *arguments)]
            with torch.autocast("cpu", enabled=False):
                return call(*cast, **options)
        # A copy, as a result must not be a view.
        return fast(with_fault(x) if FAULT else x, *arguments, **options).contiguous().clone()

    setattr(F, name, call)


for axes in (1, 2, 3):
    replace(f"conv{axes}d", convolution)
    replace(f"conv_transpose{axes}d", transposed)
