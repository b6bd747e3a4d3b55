"""PyTorch's layers, losses and distances, which are mostly in torch.nn.functional."""

from __future__ import annotations

import torch

from ...op_table import Attributes, Derived, Either, Limit, Template


def _named(*attributes: str) -> str:
    return "".join(f", {name}={{{name}}}" for name in attributes)


# Each has its operands, and the attributes besides `reduction`.
_LOSSES = {
    **dict.fromkeys(("mse_loss", "l1_loss", "soft_margin_loss"), "{0}, {1}"),
    "smooth_l1_loss": "{0}, {1}, beta={beta}",
    "huber_loss": "{0}, {1}, delta={delta}",
    "binary_cross_entropy": "{0}, {1}, weight={2}",
    "binary_cross_entropy_with_logits": "{0}, {1}, weight={2}, pos_weight={3}",
    "cross_entropy": "{0}, {1}, weight={2}" + _named("ignore_index", "label_smoothing"),
    "nll_loss": "{0}, {1}, weight={2}, ignore_index={ignore_index}",
    "kl_div": "{0}, {1}, log_target={log_target}",
    "poisson_nll_loss": "{0}, {1}" + _named("log_input", "full", "eps"),
    "gaussian_nll_loss": "{0}, {1}, {2}" + _named("full", "eps"),
    "margin_ranking_loss": "{0}, {1}, {2}, margin={margin}",
    "hinge_embedding_loss": "{0}, {1}, margin={margin}",
    "cosine_embedding_loss": "{0}, {1}, {2}, margin={margin}",
    "triplet_margin_loss": "{0}, {1}, {2}" + _named("margin", "p", "eps", "swap"),
    "multi_margin_loss": "{0}, {1}, weight={2}" + _named("p", "margin"),
    "multilabel_soft_margin_loss": "{0}, {1}, weight={2}",
    "multilabel_margin_loss": "{0}, {1}",
    "ctc_loss": "{0}.log_softmax(2), {1}, {input_lengths}, {target_lengths}, blank={blank}",
}
_POOL = "{0}, {kernel_size}" + _named("stride", "padding", "ceil_mode")
_CONVOLUTION = "{0}, {1}, {2}" + _named("stride", "padding", "dilation", "groups")
# These are `F.op1d(...)` to `F.op3d(...)`.
_SPATIAL = {
    "conv": _CONVOLUTION,
    "conv_transpose": _CONVOLUTION + _named("output_padding"),
    "max_pool": _POOL + _named("dilation"),
    "avg_pool": _POOL + _named("count_include_pad"),
    "adaptive_avg_pool": "{0}, {output_size}",
    "adaptive_max_pool": "{0}, {output_size}",
    "max_unpool": "{0}, {1}, 2, output_size={output_size}",
}
_PATCHES = "{kernel_size}" + _named("dilation", "padding", "stride")
_ATTENTION = "{0}, {1}, {2}, attn_mask={3} if {4} is None else {4}, is_causal={is_causal}"

OPS: dict[str, Template] = {
    **{op: f"F.{op}({arguments}, reduction={{reduction}})" for op, arguments in _LOSSES.items()},
    "cosine_similarity": "F.cosine_similarity({0}, {1}, dim={dim}, eps={eps})",
    "pairwise_distance": "F.pairwise_distance({0}, {1}, p={p}, eps={eps}, keepdim={keepdim})",
    "cdist": "torch.cdist({0}, {1}, p={p})",
    "pdist": "F.pdist({0}, p={p})",
    "dist": "torch.dist({0}, {1}, p={p})",
    "normalize": "F.normalize({0}, p={p}, dim={dim}, eps={eps})",
    "renorm": "torch.renorm({0}, {p}, {dim}, {maxnorm})",
    **{f"{op}{n}d": f"F.{op}{n}d({rest})" for op, rest in _SPATIAL.items() for n in (1, 2, 3)},
    "lp_pool1d": "F.lp_pool1d({0}, {norm_type}, *{kernel_size}, {stride}, ceil_mode={ceil_mode})",
    "lp_pool2d": "F.lp_pool2d({0}, {norm_type}, {kernel_size}, {stride}, ceil_mode={ceil_mode})",
    "im2col": f"F.unfold({{0}}, {_PATCHES})",
    "col2im": f"F.fold({{0}}, {{output_size}}, {_PATCHES})",
    "channel_shuffle": "torch.channel_shuffle({0}, {groups})",
    "interpolate": Either(
        lambda call: call.attributes["mode"] in ("linear", "bicubic"),
        "F.interpolate({0}, {size}, mode={ranked_mode}"
        + _named("align_corners", "antialias")
        + ")",
        "F.interpolate({0}, {size}, mode={mode})",
    ),
    "layer_norm": "F.layer_norm({0}, {normalized_shape}, weight={1}, bias={2}, eps={eps})",
    "batch_norm": Either(
        lambda call: call.operands[1] is None,
        "F.batch_norm({0}, None, None, weight={3}, bias={4}, training=True, eps={eps})",
        "F.batch_norm({0}, {1}, {2}, weight={3}, bias={4}, training=False, eps={eps})",
    ),
    "group_norm": "F.group_norm({0}, {num_groups}, weight={1}, bias={2}, eps={eps})",
    "weight_norm": "torch._weight_norm({0}, {1}, {dim})",
    "linear": "F.linear({0}, {1}, {2})",
    "bilinear": "F.bilinear({0}, {1}, {2}, {3})",
    "embedding_bag": "F.embedding_bag({1}, {0}, mode={mode}, per_sample_weights={2})",
    **{
        op: f"torch.{op}({{0}}, {{1}}, {{2}}, {{3}}, {{4}}, {{5}})"
        for op in ("rnn_tanh_cell", "rnn_relu_cell", "gru_cell")
    },
    "lstm_cell": "torch.lstm_cell({0}, ({1}, {2}), {3}, {4}, {5}, {6})",
    "rms_norm": "F.rms_norm({0}, {normalized_shape}, weight={1}, eps={eps})",
    "scaled_dot_product_attention": Either(
        lambda call: call.attributes["scale"],
        f"F.scaled_dot_product_attention({_ATTENTION}, scale={{scale}})",
        f"F.scaled_dot_product_attention({_ATTENTION})",
    ),
}


def _ranked_mode(attributes: Attributes) -> object:
    linear = ("linear", "bilinear", "trilinear")[len(attributes["size"]) - 1]
    return linear if attributes["mode"] == "linear" else attributes["mode"]


DERIVED = {"ranked_mode": Derived(_ranked_mode)}
LIMITS = [
    Limit(
        ("scaled_dot_product_attention",),
        lambda _, attributes: attributes["scale"] and torch.__version__.startswith("2.0."),
        "a scale for attention",
    ),
]
