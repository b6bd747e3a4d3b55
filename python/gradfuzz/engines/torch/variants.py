"""PyTorch's random and sparse ops, its whole modules, and the many other forms of common ops."""

from __future__ import annotations

import torch

from ...adapter import Tensor
from ...op_table import Either, Template


def beside_identity(values: Tensor) -> Tensor:
    """So that attention gives its weights too."""
    batch, heads, keys, _ = values.shape
    unit = torch.eye(keys, dtype=values.dtype, device=values.device)
    return torch.cat([values, unit.expand(batch, heads, keys, keys)], -1)


def sparse_matrix(
    values: Tensor, rows: Tensor, columns: Tensor, size: list[int], layout: str
) -> Tensor:
    matrix = torch.sparse_coo_tensor(torch.stack([rows, columns]), values, size)
    if layout == "coo":
        return matrix
    return matrix.coalesce().to_sparse_csr() if layout == "csr" else matrix.coalesce()


NAMES = {function.__name__: function for function in (beside_identity, sparse_matrix)}

_DROPOUTS = (
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "alpha_dropout",
    "feature_alpha_dropout",
)
_RECURRENT = "{has_biases}, {num_layers}, 0.0, True, {bidirectional}, {batch_first})"
_ALONG = "dim={dim}, keepdim={keepdim}"
_WITH_NAN = "{0}.masked_fill({1}, torch.nan)"
_COPIES = {
    "alias_copy": "",
    "t_copy": "",
    "diagonal_copy": ", {offset}, {dim1}, {dim2}",
    "expand_copy": ", {size}",
    "narrow_copy": ", {dim}, {start}, {length}",
    "permute_copy": ", {dims}",
    "transpose_copy": ", {dim0}, {dim1}",
    "unfold_copy": ", {dimension}, {size}, {step}",
    **dict.fromkeys(("squeeze_copy", "unbind_copy", "unsqueeze_copy"), ", {dim}"),
    **dict.fromkeys(("split_with_sizes", "split_with_sizes_copy"), ", {sizes}, {dim}"),
    **dict.fromkeys(("vsplit", "hsplit", "dsplit"), ", [{index}]"),
    "tensor_split": ", [{index}], {dim}",
    "unsafe_split": ", {split_size}, {dim}",
    "unsafe_chunk": ", 2, {dim}",
    **dict.fromkeys(("atleast_1d", "atleast_2d", "atleast_3d", "corrcoef", "positive"), ""),
    **dict.fromkeys(("diag", "diagflat"), ", {offset}"),
    **dict.fromkeys(
        ("broadcast_tensors", "cartesian_prod", "float_power", "masked_select"), ", {1}"
    ),
    "meshgrid": ", {1}, indexing='ij'",
    "combinations": ", with_replacement={with_replacement}",
    "cov": ", correction={correction}",
    "aminmax": f", {_ALONG}",
}

OPS: dict[str, Template] = {
    **{op: f"F.{op}({{0}}, {{p}}, training=True)" for op in _DROPOUTS},
    "rrelu": "F.rrelu({0}, {lower}, {upper}, training=True)",
    "dropout_attention": (
        "F.scaled_dot_product_attention({0}, {1}, beside_identity({2}), dropout_p={p}"
        ", is_causal={is_causal}).split([{2}.shape[3], {2}.shape[2]], -1)"
    ),
    "sparse_embedding": "F.embedding({1}, {0}, sparse=True)",
    "sparse_embedding_bag": (
        "F.embedding_bag({1}, {0}, mode={mode}, sparse=True, per_sample_weights={2})"
    ),
    "sparse_mm": "torch.sparse.mm(sparse_matrix({0}, {1}, {2}, [{size}, len({3})], {layout}), {3})",
    "sparse_sampled_addmm": (
        "torch.sparse.sampled_addmm({0}.sparse_mask({1}.relu().to_sparse()).to_sparse_csr()"
        ", {2}, {3}, beta={beta}, alpha={alpha}).to_dense()"
    ),
    "to_sparse": "{0}.to_sparse().to_dense()",
    **{
        op: f"torch.{op}({{0}}, {{1}}, {{operands}}[2:], {_RECURRENT}"
        for op in ("rnn_tanh", "rnn_relu", "gru")
    },
    "lstm": f"torch.lstm({{0}}, ({{1}}, {{2}}), {{operands}}[3:], {_RECURRENT}",
    "multi_head_attention_forward": (
        "F.multi_head_attention_forward({0}, {1}, {2}, {0}.shape[2], {num_heads}, {3}, {5}"
        ", None, None, False, 0.0, {4}, {6}, need_weights={need_weights})[0]"
    ),
    "triplet_margin_with_distance_loss": (
        "F.triplet_margin_with_distance_loss({0}, {1}, {2}, margin={margin}, swap={swap}"
        ", reduction={reduction})"
    ),
    **{
        f"fractional_max_pool{n}d": (
            f"F.fractional_max_pool{n}d({{0}}, {{kernel_size}}, {{output_size}}"
            f", _random_samples={{1}})"
        )
        for n in (2, 3)
    },
    **{
        f"masked_{op}": f"torch.masked.{op}({{0}}, {_ALONG}, mask={{1}})"
        for op in ("sum", "prod", "mean", "amax", "amin", "median", "logsumexp")
    },
    **{
        f"masked_{op}": f"torch.masked.{op}({{0}}, {_ALONG}, correction={{correction}}, mask={{1}})"
        for op in ("var", "std")
    },
    "masked_norm": f"torch.masked.norm({{0}}, {{ord}}, {_ALONG}, mask={{1}})",
    **{
        f"masked_{op}": f"torch.masked.{op}({{0}}, {{dim}}, mask={{1}})"
        for op in ("softmax", "softmin", "cumsum", "cumprod")
    },
    "masked_log_softmax": "torch.masked.log_softmax({0}, {dim}, mask={1}).masked_fill(~{1}, 0.0)",
    "masked_normalize": "torch.masked.normalize({0}, 2.0, {dim}, mask={1})",
    "masked_logaddexp": "torch.masked.logaddexp({0}, {2}, input_mask={1})",
    **{op: f"{_WITH_NAN}.{op}({_ALONG})" for op in ("nansum", "nanmean")},
    "nanmedian": f"{_WITH_NAN}.nanmedian({_ALONG}).values",
    "nanquantile": f"{_WITH_NAN}.nanquantile({{q}}, {_ALONG})",
    "nan_to_num": f"{_WITH_NAN}.nan_to_num({{nan}})",
    "mode": f"torch.mode({{0}}, {_ALONG}).values",
    **{
        op: Either(
            lambda call: call.operands[1] is None,
            f"torch.{op}({{0}}, dx={{dx}}, dim={{dim}})",
            f"torch.{op}({{0}}, {{1}}, dim={{dim}})",
        )
        for op in ("trapezoid", "cumulative_trapezoid")
    },
    "gradient": "torch.gradient({0}, spacing={spacing}, dim={dim}, edge_order={edge_order})[0]",
    "segment_reduce": (
        "torch.segment_reduce({0}, {reduce}, lengths=torch.tensor({lengths}, device={0}.device))"
    ),
    "sum_to_size": "{0}.sum_to_size({size})",
    **{op: f"torch.{op}({{0}}{rest})" for op, rest in _COPIES.items()},
    "view_copy": "torch.view_copy({0}.contiguous(), {shape})",
    **{op: f"torch.{op}({{operands}})" for op in ("hstack", "vstack", "dstack", "column_stack")},
    "block_diag": "torch.block_diag(*{operands})",
    "zero": "{0}.clone().zero_()",
    "frexp": "torch.frexp({0}).mantissa",
    "softmax_backward_data": "torch._softmax_backward_data({0}, {1}, {dim}, {1}.dtype)",
    "native_dropout_backward": "torch.ops.aten.native_dropout_backward({0}, {1}, {scale})",
}

# Older versions lack these.
if hasattr(torch.nn.functional, "linear_cross_entropy"):
    OPS["linear_cross_entropy"] = (
        "F.linear_cross_entropy({0}, {1}, {2}, linear_bias={3}"
        ", label_smoothing={label_smoothing}, reduction={reduction})"
    )
if hasattr(torch, "_safe_softmax"):
    OPS["safe_softmax"] = "torch._safe_softmax({0}, {dim})"
    OPS["unsafe_masked_index"] = "torch.ops.aten._unsafe_masked_index({0}, {1}, [{2}], {fill})"
    OPS["unsafe_masked_index_put_accumulate"] = (
        "torch.ops.aten._unsafe_masked_index_put_accumulate({0}, {1}, [{2}], {3})"
    )
