#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/_upsample_nearest_exact1d.h>
#include <ATen/ops/_upsample_nearest_exact2d.h>
#include <ATen/ops/_upsample_nearest_exact3d.h>
#include <ATen/ops/_weight_norm.h>
#include <ATen/ops/adaptive_avg_pool1d.h>
#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/adaptive_avg_pool3d.h>
#include <ATen/ops/adaptive_max_pool1d.h>
#include <ATen/ops/adaptive_max_pool2d.h>
#include <ATen/ops/adaptive_max_pool3d.h>
#include <ATen/ops/affine_grid_generator.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/bilinear.h>
#include <ATen/ops/channel_shuffle.h>
#include <ATen/ops/col2im.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/conv_transpose1d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/einsum.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/gru_cell.h>
#include <ATen/ops/im2col.h>
#include <ATen/ops/instance_norm.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/lstm_cell.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/max_unpool2d.h>
#include <ATen/ops/max_unpool3d.h>
#include <ATen/ops/pad.h>
#include <ATen/ops/pixel_shuffle.h>
#include <ATen/ops/pixel_unshuffle.h>
#include <ATen/ops/reflection_pad1d.h>
#include <ATen/ops/reflection_pad2d.h>
#include <ATen/ops/reflection_pad3d.h>
#include <ATen/ops/replication_pad1d.h>
#include <ATen/ops/replication_pad2d.h>
#include <ATen/ops/replication_pad3d.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/rnn_relu_cell.h>
#include <ATen/ops/rnn_tanh_cell.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/upsample_bicubic2d.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/upsample_linear1d.h>
#include <ATen/ops/upsample_nearest1d.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <ATen/ops/upsample_nearest3d.h>
#include <ATen/ops/upsample_trilinear3d.h>
#include <c10/util/accumulate.h>

#include <tuple>

#include "engines/libtorch/rows.h"

namespace gradfuzz::libtorch {
namespace {

template <class T>
const T& attribute(const Statement& call, std::string_view name) {
  return std::get<T>(call.attributes.at(call.op->attribute_index(name)));
}

bool has_mode(const Statement& call, std::string_view mode) {
  return attribute<std::string>(call, "mode") == mode;
}

bool resizes(const Statement& call, std::string_view mode, size_t axes, bool antialias) {
  return has_mode(call, mode) && attribute<Ints>(call, "size").size() == axes &&
         attribute<bool>(call, "antialias") == antialias;
}

bool antialiases_to_a_column(const Statement& call, std::string_view mode) {
  return resizes(call, mode, 2, true) && attribute<Ints>(call, "size").back() == 1;
}

bool samples(const Statement& call, std::string_view mode, std::string_view padding) {
  return has_mode(call, mode) && attribute<std::string>(call, "padding_mode") == padding;
}

/// `mask` is the operand that stands for attn_mask, which is the bias unless there is a mask.
bool attends(const Statement& call, int mask, bool scaled) {
  return (call.operands[4] == kAbsent ? 3 : 4) == mask &&
         (attribute<double>(call, "scale") != 0) == scaled;
}

bool has_no_statistics(const Statement& call) { return call.operands[1] == kAbsent; }

#define WHEN(...) [](const Statement& call) { return __VA_ARGS__; }

// The padding has its type spelled out, as `{0}` would fit a string as well.
#define CONVOLUTION(op)                                                            \
  CALL(#op, at::op(c[0], c[1], c.optional(2), c.integers("stride"),                \
                   at::IntArrayRef(c.integers("padding")), c.integers("dilation"), \
                   c.integer("groups")))
#define TRANSPOSED(op)                                                                     \
  CALL(#op, at::op(c[0], c[1], c.optional(2), c.integers("stride"), c.integers("padding"), \
                   c.integers("output_padding"), c.integer("groups"), c.integers("dilation")))

Rows window_rows() {
  return {
      CONVOLUTION(conv1d),
      CONVOLUTION(conv2d),
      CONVOLUTION(conv3d),
      TRANSPOSED(conv_transpose1d),
      TRANSPOSED(conv_transpose2d),
      TRANSPOSED(conv_transpose3d),
      CALL("im2col", at::im2col(c[0], c.integers("kernel_size"), c.integers("dilation"),
                                c.integers("padding"), c.integers("stride"))),
      CALL("col2im",
           at::col2im(c[0], c.integers("output_size"), c.integers("kernel_size"),
                      c.integers("dilation"), c.integers("padding"), c.integers("stride"))),
  };
}

#define MAX_POOL(op)                                                                             \
  CALL(#op, at::op(c[0], c.integers("kernel_size"), c.integers("stride"), c.integers("padding"), \
                   c.integers("dilation"), c.flag("ceil_mode")))
#define AVERAGE_POOL(op)                                                                         \
  CALL(#op, at::op(c[0], c.integers("kernel_size"), c.integers("stride"), c.integers("padding"), \
                   c.flag("ceil_mode"), c.flag("count_include_pad")))
#define ADAPTIVE_AVERAGE(op) CALL(#op, at::op(c[0], c.integers("output_size")))
#define ADAPTIVE_MAX(op) CALL(#op, std::get<0>(at::op(c[0], c.integers("output_size"))))
// ATen has no such op, so this is what torch.nn.functional does.
#define POWER_POOL(op, average)                                                         \
  CALL(op, [](const Tensor& mean) { return mean.sign().mul(mean.abs().relu()); }(       \
               at::average(c[0].pow(c.real("norm_type")), c.integers("kernel_size"),    \
                           c.integers("stride"), 0, c.flag("ceil_mode")))               \
               .mul(c10::multiply_integers(at::IntArrayRef(c.integers("kernel_size")))) \
               .pow(1.0 / c.real("norm_type")))

Rows pooling_rows() {
  return {
      MAX_POOL(max_pool1d),
      MAX_POOL(max_pool2d),
      MAX_POOL(max_pool3d),
      AVERAGE_POOL(avg_pool1d),
      AVERAGE_POOL(avg_pool2d),
      AVERAGE_POOL(avg_pool3d),
      ADAPTIVE_AVERAGE(adaptive_avg_pool1d),
      ADAPTIVE_AVERAGE(adaptive_avg_pool2d),
      ADAPTIVE_AVERAGE(adaptive_avg_pool3d),
      ADAPTIVE_MAX(adaptive_max_pool1d),
      ADAPTIVE_MAX(adaptive_max_pool2d),
      ADAPTIVE_MAX(adaptive_max_pool3d),
      POWER_POOL("lp_pool1d", avg_pool1d),
      POWER_POOL("lp_pool2d", avg_pool2d),
      CALL("max_unpool1d",
           at::max_unpool2d(c[0].unsqueeze(-1), c[1].unsqueeze(-1), {c.only("output_size"), 1})
               .squeeze(-1)),
      CALL("max_unpool2d", at::max_unpool2d(c[0], c[1], c.integers("output_size"))),
      CALL("max_unpool3d",
           at::max_unpool3d(c[0], c[1], c.integers("output_size"), {2, 2, 2}, {0, 0, 0})),
  };
}

#define PAD(op) CALL(#op, at::op(c[0], c.integers("pad")))
#define RESIZE(mode, axes, function)                             \
  CALL_IF(WHEN(resizes(call, mode, axes, false)), "interpolate", \
          at::function(c[0], c.integers("size")))
#define BLEND(mode, axes, antialias, function)                       \
  CALL_IF(WHEN(resizes(call, mode, axes, antialias)), "interpolate", \
          at::function(c[0], c.integers("size"), c.flag("align_corners")))
// The kernel gives wrong values for one column, and right ones for one row.
#define COLUMN(mode, function)                                      \
  CALL_IF(WHEN(antialiases_to_a_column(call, mode)), "interpolate", \
          at::function(c[0].mT(), {1, c.only("size")}, false).mT().clone())
#define SAMPLE(mode, mode_code, padding, padding_code)       \
  CALL_IF(WHEN(samples(call, mode, padding)), "grid_sample", \
          at::grid_sampler(c[0], c[1], mode_code, padding_code, c.flag("align_corners")))
#define SAMPLES(mode, code)                                        \
  SAMPLE(mode, code, "zeros", 0), SAMPLE(mode, code, "border", 1), \
      SAMPLE(mode, code, "reflection", 2)

Rows resampling_rows() {
  return {
      CALL("pixel_shuffle", at::pixel_shuffle(c[0], c.integer("upscale_factor"))),
      CALL("pixel_unshuffle", at::pixel_unshuffle(c[0], c.integer("downscale_factor"))),
      CALL("channel_shuffle", at::channel_shuffle(c[0], c.integer("groups"))),
      PAD(reflection_pad1d),
      PAD(reflection_pad2d),
      PAD(reflection_pad3d),
      PAD(replication_pad1d),
      PAD(replication_pad2d),
      PAD(replication_pad3d),
      CALL("circular_pad", at::pad(c[0], c.integers("pad"), "circular")),
      RESIZE("nearest", 1, upsample_nearest1d),
      RESIZE("nearest", 2, upsample_nearest2d),
      RESIZE("nearest", 3, upsample_nearest3d),
      RESIZE("nearest-exact", 1, _upsample_nearest_exact1d),
      RESIZE("nearest-exact", 2, _upsample_nearest_exact2d),
      RESIZE("nearest-exact", 3, _upsample_nearest_exact3d),
      RESIZE("area", 1, adaptive_avg_pool1d),
      RESIZE("area", 2, adaptive_avg_pool2d),
      RESIZE("area", 3, adaptive_avg_pool3d),
      detour(COLUMN("linear", _upsample_bilinear2d_aa)),
      detour(COLUMN("bicubic", _upsample_bicubic2d_aa)),
      BLEND("linear", 1, false, upsample_linear1d),
      BLEND("linear", 2, false, upsample_bilinear2d),
      BLEND("linear", 3, false, upsample_trilinear3d),
      BLEND("linear", 2, true, _upsample_bilinear2d_aa),
      BLEND("bicubic", 2, false, upsample_bicubic2d),
      BLEND("bicubic", 2, true, _upsample_bicubic2d_aa),
      SAMPLES("bilinear", 0),
      SAMPLES("nearest", 1),
      SAMPLES("bicubic", 2),
      CALL("affine_grid",
           at::affine_grid_generator(c[0], c.integers("size"), c.flag("align_corners"))),
  };
}

Rows normalization_rows() {
  return {
      CALL("layer_norm", at::layer_norm(c[0], c.integers("normalized_shape"), c.optional(1),
                                        c.optional(2), c.real("eps"))),
      // After the statistics come `training`, the momentum, `eps` and `cudnn_enabled`.
      CALL_IF(has_no_statistics, "batch_norm",
              at::batch_norm(c[0], c.optional(3), c.optional(4), {}, {}, true, 0.1, c.real("eps"),
                             true)),
      CALL("batch_norm", at::batch_norm(c[0], c.optional(3), c.optional(4), c[1], c[2], false, 0.1,
                                        c.real("eps"), true)),
      CALL("instance_norm", at::instance_norm(c[0], c.optional(1), c.optional(2), {}, {}, true, 0.1,
                                              c.real("eps"), true)),
      CALL("group_norm", at::group_norm(c[0], c.integer("num_groups"), c.optional(1), c.optional(2),
                                        c.real("eps"))),
      CALL("rms_norm",
           at::rms_norm(c[0], c.integers("normalized_shape"), c.optional(1), c.real("eps"))),
      CALL("weight_norm", at::_weight_norm(c[0], c[1], c.integer("dim"))),
      // ATen has no such op, so this is what torch.nn.functional does for one spatial axis.
      CALL("local_response_norm",
           c[0].div(
               at::avg_pool2d(at::pad(c[0].mul(c[0]).flatten(2).unsqueeze(1),
                                      {0, 0, c.integer("size") / 2, (c.integer("size") - 1) / 2}),
                              {c.integer("size"), 1}, 1)
                   .reshape_as(c[0])
                   .mul(c.real("alpha"))
                   .add(c.real("k"))
                   .pow(c.real("beta")))),
  };
}

// The 0.0 is the chance of dropout.
#define ATTENTION(mask, scaled, ...)                                         \
  CALL_IF(WHEN(attends(call, mask, scaled)), "scaled_dot_product_attention", \
          at::scaled_dot_product_attention(c[0], c[1], c[2], c.optional(mask), 0.0, __VA_ARGS__))
// The kernel takes flat indices, and where each bag starts among them.
#define BAG(mode, code)                                                                            \
  CALL_IF(WHEN(has_mode(call, mode)), "embedding_bag",                                             \
          std::get<0>(at::embedding_bag(c[0], c[1].flatten(),                                      \
                                        at::arange(0, c[1].numel(), c[1].size(1), c[1].options()), \
                                        false, code)))
#define CELL(op) CALL(#op, at::op(c[0], c[1], c[2], c[3], c.optional(4), c.optional(5)))

Rows layer_rows() {
  return {
      // The kernel multiplies a causal mask by the scale, which gives NaN if that is negative.
      detour(
          CALL_IF(WHEN(attribute<bool>(call, "is_causal") && attribute<double>(call, "scale") < 0),
                  "scaled_dot_product_attention",
                  at::scaled_dot_product_attention(c[0].neg(), c[1], c[2], {}, 0.0, true,
                                                   std::abs(c.real("scale"))))),
      // A query that may see no key has no answer. LibTorch gives it 0, and JAX the mean value.
      detour(CALL_IF(
          WHEN(attends(call, 4, false)), "scaled_dot_product_attention",
          at::scaled_dot_product_attention(c[0], c[1], c[2], c[4]).div(c[4].any(-1, true)))),
      detour(CALL_IF(
          WHEN(attends(call, 4, true)), "scaled_dot_product_attention",
          at::scaled_dot_product_attention(c[0], c[1], c[2], c[4], 0.0, false, c.real("scale"))
              .div(c[4].any(-1, true)))),
      ATTENTION(3, false, c.flag("is_causal")),
      ATTENTION(3, true, c.flag("is_causal"), c.real("scale")),
      ATTENTION(4, false, false),
      ATTENTION(4, true, false, c.real("scale")),
      CALL("embedding", at::embedding(c[0], c[1])),
      CALL_IF(WHEN(call.operands[2] != kAbsent), "embedding_bag",
              std::get<0>(at::embedding_bag(
                  c[0], c[1].flatten(), at::arange(0, c[1].numel(), c[1].size(1), c[1].options()),
                  false, 0, false, c[2].flatten()))),
      BAG("sum", 0),
      BAG("mean", 1),
      BAG("max", 2),
      // The kernel loops over the output's features, which takes minutes for a large case.
      detour(CALL_IF(WHEN(call.operands[3] == kAbsent), "bilinear",
                     at::einsum("bi,oij,bj->bo", {c[0], c[2], c[1]}))),
      detour(CALL("bilinear", at::einsum("bi,oij,bj->bo", {c[0], c[2], c[1]}).add(c[3]))),
      CALL("bilinear", at::bilinear(c[0], c[1], c[2], c.optional(3))),
      CELL(rnn_tanh_cell),
      CELL(rnn_relu_cell),
      CELL(gru_cell),
      CALL("lstm_cell",
           std::apply([](const auto&... state) { return Tensors{state...}; },
                      at::lstm_cell(c[0], {c[1], c[2]}, c[3], c[4], c.optional(5), c.optional(6)))),
  };
}

}  // namespace

std::vector<Rows> layer_families() {
  return {window_rows(), pooling_rows(), resampling_rows(), normalization_rows(), layer_rows()};
}

}  // namespace gradfuzz::libtorch
