// Random and sparse ops, whole modules, and the many other forms of common ops.
#include <ATen/Functions.h>

#include "engines/libtorch/helpers.h"
#include "engines/libtorch/rows.h"

namespace gradfuzz::libtorch {
namespace {

CallAttributes attributes_of(const Statement& call) { return {*call.op, call.attributes}; }

#define WHEN(...) [](const Statement& call) { return __VA_ARGS__; }
#define IS(name, value) WHEN(attributes_of(call).choice(name) == (value))
#define FUNCTION(op, ...) CALL(#op, at::op(__VA_ARGS__))

// The oracle applies the mask that the engine under test drew.

Tensor masked(const Tensor& x, const Tensor& drawn, double dropped) {
  std::vector<int64_t> shape = drawn.sizes().vec();
  shape.resize(x.dim(), 1);
  return x.masked_fill(drawn.le(0).reshape(shape), dropped);
}

Tensor dropped_out(const Tensor& x, const Tensor& drawn, double p) {
  return masked(x, drawn, 0).div(1 - p);
}

Tensor alpha_dropped_out(const Tensor& x, const Tensor& drawn, double p) {
  constexpr double kSaturated = -1.7580993408473766;
  return masked(x, drawn, kSaturated)
      .sub(kSaturated * p)
      .div(std::sqrt((kSaturated * kSaturated * p + 1) * (1 - p)));
}

Tensors attention_with_mask(Arguments& c) {
  const Tensor unit = beside_identity(c[2]).narrow(-1, c[2].size(-1), c[2].size(2));
  const Tensor weights =
      dropped_out(at::scaled_dot_product_attention(c[0], c[1], unit, {}, 0.0, c.flag("is_causal")),
                  c[3], c.real("p"));
  return {weights.matmul(c[2]), weights};
}

#define DROPOUT(op, function, by_mask)                \
  detour(CALL(op, by_mask(c[0], c[1], c.real("p")))), \
      CALL(op, at::function(c[0], c.real("p"), true))

Rows random_rows() {
  return {
      DROPOUT("dropout", dropout, dropped_out),
      DROPOUT("dropout1d", feature_dropout, dropped_out),
      DROPOUT("dropout2d", feature_dropout, dropped_out),
      DROPOUT("dropout3d", feature_dropout, dropped_out),
      DROPOUT("alpha_dropout", alpha_dropout, alpha_dropped_out),
      DROPOUT("feature_alpha_dropout", feature_alpha_dropout, alpha_dropped_out),
      detour(CALL("rrelu",
                  c[0].where(c[0].gt(0), c[0].mul(c[1].clamp(c.real("lower"), c.real("upper")))))),
      FUNCTION(rrelu, c[0], c.real("lower"), c.real("upper"), true),
      detour(CALL("dropout_attention", attention_with_mask(c))),
      CALL("dropout_attention",
           at::scaled_dot_product_attention(c[0], c[1], beside_identity(c[2]), {}, c.real("p"),
                                            c.flag("is_causal"))
               .split_with_sizes({c[2].size(3), c[2].size(2)}, -1)),
  };
}

#define SPARSE_MATRIX sparse_matrix(c[0], c[1], c[2], {c.integer("size"), c[3].size(0)})
#define BAG(applies, mode, weights)                                                                \
  CALL_IF(applies, "sparse_embedding_bag",                                                         \
          std::get<0>(at::embedding_bag(c[0], c[1].flatten(),                                      \
                                        at::arange(0, c[1].numel(), c[1].size(1), c[1].options()), \
                                        false, mode, true, weights)))

Rows sparse_rows() {
  return {
      detour(CALL("sparse_embedding", at::embedding(c[0], c[1]))),
      CALL("sparse_embedding", at::embedding(c[0], c[1], -1, false, true)),
      detour(CALL_IF(WHEN(call.operands[2] != kAbsent), "sparse_embedding_bag",
                     at::embedding(c[0], c[1]).mul(c[2].unsqueeze(-1)).sum(1))),
      detour(CALL_IF(IS("mode", "sum"), "sparse_embedding_bag", at::embedding(c[0], c[1]).sum(1))),
      detour(CALL("sparse_embedding_bag", at::embedding(c[0], c[1]).mean(1))),
      BAG(WHEN(call.operands[2] != kAbsent), 0, c[2].flatten()),
      BAG(IS("mode", "sum"), 0, {}),
      BAG(nullptr, 1, {}),
      detour(CALL("sparse_mm", c[0].new_zeros({c.integer("size"), c[3].size(0)})
                                   .index_put({c[1], c[2]}, c[0], true)
                                   .matmul(c[3]))),
      CALL_IF(IS("layout", "coo"), "sparse_mm", at::_sparse_mm(SPARSE_MATRIX, c[3])),
      CALL_IF(IS("layout", "csr"), "sparse_mm",
              at::_sparse_mm(SPARSE_MATRIX.coalesce().to_sparse_csr(), c[3])),
      CALL("sparse_mm", at::_sparse_mm(SPARSE_MATRIX.coalesce(), c[3])),
      detour(CALL("sparse_sampled_addmm",
                  c[0].addmm(c[2], c[3], c.real("beta"), c.real("alpha")).mul(c[1].gt(0)))),
      CALL("sparse_sampled_addmm",
           at::sparse_sampled_addmm(c[0].sparse_mask(c[1].relu().to_sparse()).to_sparse_csr(), c[2],
                                    c[3], c.real("beta"), c.real("alpha"))
               .to_dense()),
      detour(CALL("to_sparse", c[0].clone())),
      CALL("to_sparse", c[0].to_sparse().to_dense()),
  };
}

#define RECURRENT(op, states, first)                                                   \
  CALL(#op, all_of(at::op(c[0], states, after(c.all(), first), c.flag("has_biases"),   \
                          c.integer("num_layers"), 0.0, true, c.flag("bidirectional"), \
                          c.flag("batch_first"))))
#define BOTH_STATES {c[1], c[2]}
#define REDUCTIONS(op, ...)                                 \
  CALL_IF(IS("reduction", "mean"), op, __VA_ARGS__.mean()), \
      CALL_IF(IS("reduction", "sum"), op, __VA_ARGS__.sum()), CALL(op, __VA_ARGS__)
// One of the three projections of attention, as [batch, head, position, feature].
#define HEADS(i, ...)                                           \
  at::linear(c[i], c[3].chunk(3)[i] __VA_OPT__(, ) __VA_ARGS__) \
      .unflatten(2, {c.integer("num_heads"), -1})               \
      .permute({1, 2, 0, 3})
#define MIXED(...)                                                                                 \
  at::linear(at::scaled_dot_product_attention(__VA_ARGS__).permute({2, 0, 1, 3}).flatten(2), c[4], \
             c.optional(6))

Rows network_rows() {
  return {
      RECURRENT(rnn_tanh, c[1], 2),
      RECURRENT(rnn_relu, c[1], 2),
      RECURRENT(gru, c[1], 2),
      RECURRENT(lstm, BOTH_STATES, 3),
      // LibTorch has no kernel for the next three.
      CALL_IF(WHEN(call.operands[5] == kAbsent), "multi_head_attention_forward",
              MIXED(HEADS(0), HEADS(1), HEADS(2))),
      CALL("multi_head_attention_forward",
           MIXED(HEADS(0, c[5].chunk(3)[0]), HEADS(1, c[5].chunk(3)[1]),
                 HEADS(2, c[5].chunk(3)[2]))),
      REDUCTIONS("linear_cross_entropy",
                 at::cross_entropy_loss(at::linear(c[0], c[1], c.optional(3)), c[2], {},
                                        at::Reduction::None, -100, c.real("label_smoothing"))),
      REDUCTIONS("triplet_margin_with_distance_loss",
                 at::triplet_margin_loss(c[0], c[1], c[2], c.real("margin"), 2.0, 1e-6,
                                         c.flag("swap"), at::Reduction::None)),
      CALL("fractional_max_pool2d",
           std::get<0>(at::fractional_max_pool2d(c[0], c.integers("kernel_size"),
                                                 c.integers("output_size"), c[1]))),
      CALL("fractional_max_pool3d",
           std::get<0>(at::fractional_max_pool3d(c[0], c.integers("kernel_size"),
                                                 c.integers("output_size"), c[1]))),
  };
}

// `torch.masked` is written in Python, so these say the same with other ops.
#define KEPT_OR(value) c[0].masked_fill(c[1].logical_not(), value)
#define OR_ZERO masked_fill(c[1].logical_not(), 0.0)
#define WITH_NAN c[0].masked_fill(c[1], NAN)
#define ALONG c.integer("dim"), c.flag("keepdim")
#define COUNT(keepdim) c[1].expand_as(c[0]).sum(c.integer("dim"), keepdim)
#define VARIANCE                                                      \
  c[0].sub(KEPT_OR(0.0).sum(c.integer("dim"), true).div(COUNT(true))) \
      .OR_ZERO.square()                                               \
      .sum(ALONG)                                                     \
      .div(COUNT(c.flag("keepdim")).sub(c.integer("correction")))

Rows masked_rows() {
  return {
      CALL("masked_sum", KEPT_OR(0.0).sum(ALONG)),
      CALL("masked_prod", KEPT_OR(1.0).prod(ALONG)),
      CALL("masked_mean", KEPT_OR(0.0).sum(ALONG).div(COUNT(c.flag("keepdim")))),
      CALL("masked_amax", KEPT_OR(-INFINITY).amax(ALONG)),
      CALL("masked_amin", KEPT_OR(INFINITY).amin(ALONG)),
      CALL("masked_median", std::get<0>(KEPT_OR(NAN).nanmedian(ALONG))),
      CALL("masked_logsumexp", KEPT_OR(-INFINITY).logsumexp(ALONG)),
      CALL("masked_var", VARIANCE),
      CALL("masked_std", VARIANCE.sqrt()),
      CALL("masked_norm", at::linalg_vector_norm(KEPT_OR(0.0), c.real("ord"), ALONG)),
      CALL("masked_softmax", KEPT_OR(-INFINITY).softmax(c.integer("dim"))),
      CALL("masked_softmin", KEPT_OR(INFINITY).neg().softmax(c.integer("dim"))),
      CALL("masked_log_softmax", KEPT_OR(-INFINITY).log_softmax(c.integer("dim")).OR_ZERO),
      CALL("masked_normalize",
           KEPT_OR(0.0).div(
               at::linalg_vector_norm(KEPT_OR(0.0), 2.0, c.integer("dim"), true).clamp_min(1e-12))),
      CALL("masked_cumsum", KEPT_OR(0.0).cumsum(c.integer("dim"))),
      CALL("masked_cumprod", KEPT_OR(1.0).cumprod(c.integer("dim"))),
      CALL("masked_logaddexp", c[0].logaddexp(c[2]).where(c[1], c[2])),
      METHOD(masked_select, c[1]),
      CALL("nansum", WITH_NAN.nansum(ALONG)),
      CALL("nanmean", WITH_NAN.nanmean(ALONG)),
      CALL("nanmedian", std::get<0>(WITH_NAN.nanmedian(ALONG))),
      CALL("nanquantile", WITH_NAN.nanquantile(c.real("q"), ALONG)),
      CALL("nan_to_num", WITH_NAN.nan_to_num(c.real("nan"))),
  };
}

#define OVER_ALL WHEN(attributes_of(call).integers("dim").empty())
#define WITH_MEAN(op)                                                                              \
  CALL_IF(OVER_ALL, #op, all_of(at::op(c[0], std::nullopt, at::Scalar(c.integer("correction"))))), \
      CALL(#op, all_of(at::op(c[0], at::IntArrayRef(c.integers("dim")),                            \
                              at::Scalar(c.integer("correction")), c.flag("keepdim"))))
#define INTEGRAL(op)                                                                     \
  CALL_IF(WHEN(call.operands[1] != kAbsent), #op, at::op(c[0], c[1], c.integer("dim"))), \
      CALL(#op, at::op(c[0], at::Scalar(c.real("dx")), c.integer("dim")))

Rows statistics_rows() {
  return {
      WITH_MEAN(var_mean),
      WITH_MEAN(std_mean),
      CALL_IF(OVER_ALL, "norm", c[0].norm(c.real("ord"))),
      METHOD(norm, c.real("ord"), at::IntArrayRef(c.integers("dim")), c.flag("keepdim")),
      CALL("aminmax", all_of(c[0].aminmax(ALONG))),
      CALL("mode", std::get<0>(c[0].mode(ALONG))),
      METHOD(cov, c.integer("correction")),
      METHOD(corrcoef),
      INTEGRAL(trapezoid),
      INTEGRAL(cumulative_trapezoid),
      CALL("gradient", at::gradient(c[0], at::Scalar(c.real("spacing")),
                                    at::IntArrayRef({c.integer("dim")}), c.integer("edge_order"))
                           .front()),
      FUNCTION(segment_reduce, c[0], c.choice("reduce"),
               at::tensor(at::IntArrayRef(c.integers("lengths")), c[0].options().dtype(at::kLong))),
      METHOD(sum_to_size, c.integers("size")),
  };
}

#define AT_INDEX at::IntArrayRef({c.integer("index")})

Rows copy_rows() {
  return {
      FUNCTION(alias_copy, c[0]),
      FUNCTION(view_copy, c[0].contiguous(), at::IntArrayRef(c.integers("shape"))),
      FUNCTION(as_strided_copy, c[0].clone(at::MemoryFormat::Contiguous), c.integers("size"),
               c.integers("stride"), c.integer("storage_offset")),
      FUNCTION(diagonal_copy, c[0], c.integer("offset"), c.integer("dim1"), c.integer("dim2")),
      FUNCTION(expand_copy, c[0], c.integers("size")),
      FUNCTION(narrow_copy, c[0], c.integer("dim"), c.integer("start"), c.integer("length")),
      FUNCTION(permute_copy, c[0], c.integers("dims")),
      FUNCTION(squeeze_copy, c[0], c.integer("dim")),
      FUNCTION(transpose_copy, c[0], c.integer("dim0"), c.integer("dim1")),
      FUNCTION(unbind_copy, c[0], c.integer("dim")),
      FUNCTION(unfold_copy, c[0], c.integer("dimension"), c.integer("size"), c.integer("step")),
      FUNCTION(unsqueeze_copy, c[0], c.integer("dim")),
      FUNCTION(t_copy, c[0]),
      FUNCTION(split_with_sizes_copy, c[0], c.integers("sizes"), c.integer("dim")),
      METHOD(split_with_sizes, c.integers("sizes"), c.integer("dim")),
      METHOD(tensor_split, AT_INDEX, c.integer("dim")),
      METHOD(vsplit, AT_INDEX),
      METHOD(hsplit, AT_INDEX),
      METHOD(dsplit, AT_INDEX),
      METHOD(unsafe_split, c.integer("split_size"), c.integer("dim")),
      METHOD(unsafe_chunk, 2, c.integer("dim")),
  };
}

Rows joining_rows() {
  return {
      FUNCTION(atleast_1d, c[0]),
      FUNCTION(atleast_2d, c[0]),
      FUNCTION(atleast_3d, c[0]),
      FUNCTION(hstack, c.all()),
      FUNCTION(vstack, c.all()),
      FUNCTION(dstack, c.all()),
      FUNCTION(column_stack, c.all()),
      FUNCTION(block_diag, c.all()),
      FUNCTION(broadcast_tensors, c.all()),
      FUNCTION(meshgrid, c.all(), "ij"),
      FUNCTION(cartesian_prod, c.all()),
      FUNCTION(combinations, c[0], 2, c.flag("with_replacement")),
      METHOD(diag, c.integer("offset")),
      METHOD(diagflat, c.integer("offset")),
  };
}

Rows numeric_rows() {
  return {
      METHODS(deg2rad),
      METHODS(rad2deg),
      METHOD(positive),
      CALL("zero", c[0].clone().zero_()),
      IN_PLACE("zero", c[0].zero_()),
      CALL("frexp", std::get<0>(c[0].frexp())),
      METHODS(nextafter, c[1]),
      METHODS(clamp_min, c[1]),
      METHODS(clamp_max, c[1]),
      METHOD(float_power, c[1]),
      METHODS(mvlgamma, c.integer("p")),
      CALL("safe_softmax", at::_safe_softmax(c[0], c.integer("dim"))),
      CALL("softmax_backward_data",
           at::_softmax_backward_data(c[0], c[1], c.integer("dim"), c[1].scalar_type())),
      FUNCTION(native_dropout_backward, c[0], c[1], c.real("scale")),
      CALL("unsafe_masked_index", at::_unsafe_masked_index(c[0], c[1], {c[2]}, c.real("fill"))),
      CALL("unsafe_masked_index_put_accumulate",
           at::_unsafe_masked_index_put_accumulate(c[0], c[1], {c[2]}, c[3])),
  };
}

}  // namespace

std::vector<Rows> variant_families() {
  return {random_rows(),     sparse_rows(), network_rows(), masked_rows(),
          statistics_rows(), copy_rows(),   joining_rows(), numeric_rows()};
}

}  // namespace gradfuzz::libtorch
