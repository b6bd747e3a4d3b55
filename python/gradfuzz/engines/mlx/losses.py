"""MLX's losses. The functions here only add the weights and reductions that it lacks."""

from __future__ import annotations

import math

import mlx.core as mx
from mlx import nn

from ...adapter import Tensor
from ...op_table import Limit, Template


def by_class(
    loss: Tensor, operands: list[Tensor], ignored: int, reduction: str, **options: float
) -> Tensor:
    x, target, weight = operands
    classes = mx.stop_gradient(mx.where(target == ignored, 0, target))
    weights = mx.where(target == ignored, 0, 1 if weight is None else weight[classes])
    each = loss(x, classes, axis=1, **options) * weights
    if reduction == "none":
        return each
    return each.sum() / weights.sum() if reduction == "mean" else each.sum()


def kl_div(x: Tensor, target: Tensor, reduction: str) -> Tensor:
    """It sums along an axis before it reduces."""
    y = nn.losses.kl_div_loss(
        x[..., None], target[..., None], -1, reduction.replace("batchmean", "sum")
    )
    return y / x.shape[0] if reduction == "batchmean" and x.ndim else y


_LOSSES = {
    "mse_loss": "mse_loss({0}, {1}",
    "l1_loss": "l1_loss({0}, {1}",
    "smooth_l1_loss": "smooth_l1_loss({0}, {1}, {beta}",
    "huber_loss": "huber_loss({0}, {1}, {delta}",
    "binary_cross_entropy": "binary_cross_entropy({0}, {1}, {2}, with_logits=False",
    "binary_cross_entropy_with_logits": "binary_cross_entropy({0}, {1}, {2}",
    "gaussian_nll_loss": "gaussian_nll_loss({0}, {1}, {2}, {full}, {eps}",
    "margin_ranking_loss": "margin_ranking_loss({0}, {1}, {2}, {margin}",
    # Its own eps goes under the root, and PyTorch's into the difference.
    "triplet_margin_loss": "triplet_loss({0} + {eps}, {1}, {2}, p={p}, margin={margin}, eps=0",
}
_BY_CLASS = "{operands}, {ignore_index}, {reduction}"

OPS: dict[str, Template] = {
    **{op: f"nn.losses.{call}, reduction={{reduction}})" for op, call in _LOSSES.items()},
    "cross_entropy": (
        f"by_class(nn.losses.cross_entropy, {_BY_CLASS}, label_smoothing={{label_smoothing}})"
    ),
    "nll_loss": f"by_class(nn.losses.nll_loss, {_BY_CLASS})",
    "kl_div": "kl_div({0}, {1}, {reduction})",
    # Its eps bounds the product of the norms.
    "cosine_similarity": "nn.losses.cosine_similarity_loss({0}, {1}, {dim}, {eps} ** 2)",
}

LIMITS = [
    Limit(
        ("binary_cross_entropy_with_logits",),
        lambda operands, _: operands[3] is not None,
        "a weight for positives",
    ),
    Limit(
        ("cross_entropy",),
        lambda operands, given: given["label_smoothing"] and operands[2] is not None,
        "label smoothing with class weights",
    ),
    Limit(("cross_entropy",), lambda _, given: given["label_smoothing"] == 1, "full smoothing"),
    Limit(("kl_div",), lambda _, given: not given["log_target"], "a target that is no logarithm"),
    Limit(
        ("triplet_margin_loss",),
        lambda _, given: given["swap"] or not 0 < given["p"] < math.inf,
        "the swap, and a norm that is no root of a sum",
    ),
]
