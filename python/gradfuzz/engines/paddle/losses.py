"""Losses and distances as Paddle's own calls."""

from __future__ import annotations

import math
from typing import Any

import paddle

from ...adapter import Tensor
from ...op_table import Limit, Template


def ctc_loss(logits: Tensor, targets: Tensor, *lengths: list[int], **options: Any) -> Tensor:
    """Paddle's takes logits, whatever the name of its parameter says."""
    import ctypes
    import glob

    # Its library must use Paddle's OpenMP runtime. With conda's as well, no thread can end.
    for library in glob.glob(glob.escape(paddle.__path__[0]) + "/libs/libiomp5.so"):
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    sizes = [paddle.to_tensor(length) for length in lengths]
    return paddle.nn.functional.ctc_loss(logits, targets.astype("int32"), *sizes, **options)


def renorm(x: Tensor, p: float, axis: int, most: float) -> Tensor:
    """The table adds 1e-7 to a norm that it divides by, and Paddle does not."""
    y = paddle.renorm(x, p, axis, most)
    if most == 0:
        return y
    others = [other for other in range(x.ndim) if other != axis % x.ndim]
    shrunk = paddle.any(y != x, others, keepdim=True)
    # By the largest elements alone, or the gradients of tiny ones would have terms that cancel.
    largest = x.abs().amax(others, keepdim=True) + (~shrunk).astype(x.dtype)
    scale = y.abs().amax(others, keepdim=True) / largest
    return y / (1 + 1e-7 / most * scale * shrunk.astype(x.dtype))


# Each is `F.op(..., reduction=...)`, and has the other arguments.
_LOSSES = {
    **dict.fromkeys(("mse_loss", "l1_loss", "soft_margin_loss"), "{0}, {1}"),
    "smooth_l1_loss": "{0}, {1}, delta={beta}, is_huber=False",
    "huber_loss": "{0}, {1}, delta={delta}",
    "binary_cross_entropy": "{0}, {1}, {2}",
    "binary_cross_entropy_with_logits": "{0}, {1}, {2}, pos_weight={3}",
    "cross_entropy": (
        "{0}, {1}, {2}, ignore_index={ignore_index}, axis=1, label_smoothing={label_smoothing}"
    ),
    "nll_loss": "{0}, {1}, {2}, ignore_index={ignore_index}",
    "kl_div": "{0}, {1}, log_target={log_target}",
    "poisson_nll_loss": "{0}, {1}, log_input={log_input}, full={full}, epsilon={eps}",
    "gaussian_nll_loss": "{0}, {1}, {2}, full={full}, epsilon={eps}",
    "margin_ranking_loss": "{0}, {1}, {2}, margin={margin}",
    "hinge_embedding_loss": "{0}, {1}, margin={margin}",
    # It adds 1e-11 to each squared norm, which at this scale counts as the table's 1e-12.
    "cosine_embedding_loss": "{0} * 10**0.5, {1} * 10**0.5, {2}, margin={margin}",
    "triplet_margin_loss": "{0}, {1}, {2}, margin={margin}, p={p}, epsilon={eps}, swap={swap}",
    "multi_margin_loss": "{0}, {1}, p={p}, margin={margin}, weight={2}",
    "multilabel_soft_margin_loss": "{0}, {1}, {2}",
    "multilabel_margin_loss": "{0}, {1}",
}
_OTHER_NAMES = {
    "huber_loss": "smooth_l1_loss",
    "multilabel_soft_margin_loss": "multi_label_soft_margin_loss",
    "multilabel_margin_loss": "multi_label_margin_loss",
}

OPS: dict[str, Template] = {
    **{
        op: f"F.{_OTHER_NAMES.get(op, op)}({rest}, reduction={{reduction}})"
        for op, rest in _LOSSES.items()
    },
    "ctc_loss": (
        "ctc_loss({0}, {1}, {input_lengths}, {target_lengths}, blank={blank}"
        ", reduction={reduction})"
    ),
    "cosine_similarity": "F.cosine_similarity({0}, {1}, axis={dim}, eps={eps})",
    "pairwise_distance": "F.pairwise_distance({0}, {1}, {p}, epsilon={eps}, keepdim={keepdim})",
    **{op: f"paddle.{op}({{0}}, {{1}}, {{p}})" for op in ("cdist", "dist")},
    "pdist": "paddle.pdist({0}, {p})",
    "normalize": "F.normalize({0}, {p}, axis={dim}, epsilon={eps})",
    "renorm": "renorm({0}, {p}, {dim}, {maxnorm})",
}

LIMITS = [
    Limit(("renorm",), lambda _, given: given["p"] == math.inf, "an infinite p"),
    Limit(
        ("ctc_loss",),
        lambda _, given: given["reduction"] == "mean" and 0 in given["target_lengths"],
        "a mean over an empty target",
    ),
    Limit(("smooth_l1_loss",), lambda _, given: given["beta"] == 0, "a beta of 0"),
    Limit(
        ("cross_entropy",),
        lambda operands, given: (
            given["label_smoothing"] and (operands[2] is not None or given["ignore_index"] >= 0)
        ),
        "label smoothing with an ignored class, or with a weight for each class's term",
    ),
]
