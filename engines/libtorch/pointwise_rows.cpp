#include <ATen/ops/binary_cross_entropy.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cdist.h>
#include <ATen/ops/celu.h>
#include <ATen/ops/cosine_embedding_loss.h>
#include <ATen/ops/cosine_similarity.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/ctc_loss.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/glu.h>
#include <ATen/ops/hardsigmoid.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/hinge_embedding_loss.h>
#include <ATen/ops/huber_loss.h>
#include <ATen/ops/kl_div.h>
#include <ATen/ops/l1_loss.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/margin_ranking_loss.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/multi_margin_loss.h>
#include <ATen/ops/multilabel_margin_loss.h>
#include <ATen/ops/nll_loss_nd.h>
#include <ATen/ops/pairwise_distance.h>
#include <ATen/ops/pdist.h>
#include <ATen/ops/poisson_nll_loss.h>
#include <ATen/ops/polygamma.h>
#include <ATen/ops/relu6.h>
#include <ATen/ops/selu.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/smooth_l1_loss.h>
#include <ATen/ops/soft_margin_loss.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/softshrink.h>
#include <ATen/ops/special_entr.h>
#include <ATen/ops/special_erfcx.h>
#include <ATen/ops/special_i0e.h>
#include <ATen/ops/special_i1.h>
#include <ATen/ops/special_i1e.h>
#include <ATen/ops/special_log_ndtr.h>
#include <ATen/ops/special_ndtr.h>
#include <ATen/ops/special_ndtri.h>
#include <ATen/ops/special_xlog1py.h>
#include <ATen/ops/special_zeta.h>
#include <ATen/ops/threshold.h>
#include <ATen/ops/triplet_margin_loss.h>
#include <ATen/ops/where.h>

#include "engines/libtorch/rows.h"

namespace gradfuzz::libtorch {
namespace {

Rows unary_rows() {
  return {
      METHODS(neg),    METHODS(sin),   METHODS(exp),   METHODS(abs),   METHODS(sign),
      METHODS(floor),  METHODS(exp2),  METHODS(expm1), METHODS(log),   METHODS(log2),
      METHODS(log10),  METHODS(log1p), METHODS(sqrt),  METHODS(rsqrt), METHODS(reciprocal),
      METHODS(square), METHODS(cos),   METHODS(tan),   METHODS(asin),  METHODS(acos),
      METHODS(atan),   METHODS(sinh),  METHODS(cosh),  METHODS(tanh),  METHODS(asinh),
      METHODS(acosh),  METHODS(atanh), METHODS(erf),   METHODS(erfc),  METHODS(sinc),
      METHODS(logit),  METHODS(ceil),  METHODS(round), METHODS(trunc), METHODS(frac),
  };
}

Rows arithmetic_rows() {
  return {
      METHODS(add, c[1], c.real("alpha")),
      METHODS(mul, c[1]),
      METHODS(sub, c[1], c.real("alpha")),
      METHODS(div, c[1]),
      METHODS_AS("add_scalar", add, c.real("other")),
      METHODS_AS("mul_scalar", mul, c.real("other")),
      METHODS(pow, c[1]),
      METHODS_AS("pow_scalar", pow, c.real("exponent")),
      METHOD(maximum, c[1]),
      METHOD(minimum, c[1]),
      METHODS(atan2, c[1]),
      METHODS(hypot, c[1]),
      METHOD(logaddexp, c[1]),
      METHODS(xlogy, c[1]),
      METHODS(lerp, c[1], c[2]),
      METHODS(addcmul, c[1], c[2], c.real("value")),
      METHODS(addcdiv, c[1], c[2], c.real("value")),
      METHODS(ldexp, c[1]),
      METHODS(copysign, c[1]),
      METHODS(fmod, c[1]),
      METHODS(remainder, c[1]),
      METHOD(fmax, c[1]),
      METHOD(fmin, c[1]),
      METHOD(logaddexp2, c[1]),
      CALL("xlog1py", at::special_xlog1py(c[0], c[1])),
  };
}

Rows activation_rows() {
  return {
      METHODS(relu),
      METHODS(sigmoid),
      CALL("logsigmoid", at::log_sigmoid(c[0])),
      FUNCTIONS(silu, c[0]),
      FUNCTIONS(mish, c[0]),
      // LibTorch has no kernel for it: this is what its functional form does.
      CALL("softsign", c[0].div(c[0].abs().add(1))),
      FUNCTIONS(selu, c[0]),
      FUNCTIONS(hardsigmoid, c[0]),
      FUNCTIONS(hardswish, c[0]),
      FUNCTIONS(leaky_relu, c[0], c.real("negative_slope")),
      FUNCTIONS(elu, c[0], c.real("alpha")),
      FUNCTIONS(celu, c[0], c.real("alpha")),
      CALL("gelu", at::gelu(c[0], c.choice("approximate"))),
      CALL("softplus", at::softplus(c[0], c.real("beta"), c.real("threshold"))),
      METHODS(clamp, c.real("min"), c.real("max")),
      FUNCTIONS(hardtanh, c[0], c.real("min_val"), c.real("max_val")),
      METHOD(prelu, c[1]),
      CALL("glu", at::glu(c[0], c.integer("dim"))),
      FUNCTIONS(relu6, c[0]),
      CALL("tanhshrink", c[0].sub(c[0].tanh())),
      METHOD(hardshrink, c.real("lambd")),
      CALL("softshrink", at::softshrink(c[0], c.real("lambd"))),
      FUNCTIONS(threshold, c[0], c.real("threshold"), c.real("value")),
      CALL("softmin", c[0].neg().softmax(c.integer("dim"))),
  };
}

Rows logic_rows() {
  return {
      METHOD(gt, c[1]),
      METHOD(ge, c[1]),
      METHOD(lt, c[1]),
      METHOD(le, c[1]),
      METHOD(eq, c[1]),
      METHOD(ne, c[1]),
      METHOD(logical_and, c[1]),
      METHOD(logical_or, c[1]),
      METHOD(logical_not),
      CALL("where", at::where(c[0], c[1], c[2])),
      METHODS(masked_fill, c[1], c.real("value")),
      METHOD(to, c.dtype("dtype")),
  };
}

bool is_trigamma(const Statement& call) { return std::get<int64_t>(call.attributes.at(0)) == 1; }

Rows special_rows() {
  return {
      METHODS(erfinv),
      METHODS(lgamma),
      METHODS(digamma),
      // The kernel for trigamma has only nine digits.
      detour(CALL_IF(is_trigamma, "polygamma", at::special_zeta(2, c[0]))),
      CALL("polygamma", at::polygamma(c.integer("n"), c[0])),
      METHOD(i0),
      CALL("i0e", at::special_i0e(c[0])),
      CALL("i1", at::special_i1(c[0])),
      CALL("i1e", at::special_i1e(c[0])),
      CALL("ndtr", at::special_ndtr(c[0])),
      CALL("log_ndtr", at::special_log_ndtr(c[0])),
      CALL("ndtri", at::special_ndtri(c[0])),
      CALL("erfcx", at::special_erfcx(c[0])),
      CALL("entr", at::special_entr(c[0])),
  };
}

bool reduces_by(const Statement& call, std::string_view reduction) {
  return std::get<std::string>(call.attributes.at(call.op->attribute_index("reduction"))) ==
         reduction;
}
bool by_mean(const Statement& call) { return reduces_by(call, "mean"); }
bool by_sum(const Statement& call) { return reduces_by(call, "sum"); }
bool by_batch(const Statement& call) { return reduces_by(call, "batchmean"); }

#define UNWRAPPED(...) __VA_ARGS__
#define LOSS_IF(applies, reduction, op, function, before, ...) \
  CALL_IF(applies, op,                                         \
          at::function(UNWRAPPED before, at::Reduction::reduction __VA_OPT__(, ) __VA_ARGS__))
// A row for each reduction. The arguments before it are in parentheses, and the rest follow it.
#define LOSS_AS(...)                                                      \
  LOSS_IF(by_mean, Mean, __VA_ARGS__), LOSS_IF(by_sum, Sum, __VA_ARGS__), \
      LOSS_IF(nullptr, None, __VA_ARGS__)
#define LOSS(op, ...) LOSS_AS(#op, op, __VA_ARGS__)
// The same for a loss that has no kernel, from the terms of its functional form.
#define TERMS(op, ...)                                                              \
  CALL_IF(by_mean, op, __VA_ARGS__.mean()), CALL_IF(by_sum, op, __VA_ARGS__.sum()), \
      CALL(op, __VA_ARGS__)

Rows loss_rows() {
  return {
      LOSS(mse_loss, (c[0], c[1])),
      LOSS(l1_loss, (c[0], c[1])),
      // The kernel overflows at a large margin.
      detour(CALL_IF(by_mean, "soft_margin_loss", at::log_sigmoid(c[0].mul(c[1])).neg().mean())),
      detour(CALL_IF(by_sum, "soft_margin_loss", at::log_sigmoid(c[0].mul(c[1])).neg().sum())),
      detour(CALL("soft_margin_loss", at::log_sigmoid(c[0].mul(c[1])).neg())),
      LOSS(soft_margin_loss, (c[0], c[1])),
      LOSS(smooth_l1_loss, (c[0], c[1]), c.real("beta")),
      LOSS(huber_loss, (c[0], c[1]), c.real("delta")),
      LOSS(binary_cross_entropy, (c[0], c[1], c.optional(2))),
      LOSS(binary_cross_entropy_with_logits, (c[0], c[1], c.optional(2), c.optional(3))),
      CALL_IF(by_batch, "kl_div",
              at::kl_div(c[0], c[1], at::Reduction::Sum, c.flag("log_target"))
                  .div(c[0].dim() > 0 ? c[0].size(0) : 1)),
      LOSS(kl_div, (c[0], c[1]), c.flag("log_target")),
      LOSS(poisson_nll_loss, (c[0], c[1], c.flag("log_input"), c.flag("full"), c.real("eps"))),
      TERMS("gaussian_nll_loss",
            c[2].clamp_min(c.real("eps"))
                .log()
                .add(c[0].sub(c[1]).square().div(c[2].clamp_min(c.real("eps"))))
                .add(c.flag("full") ? std::log(2 * M_PI) : 0.0)
                .mul(0.5)),
      LOSS(margin_ranking_loss, (c[0], c[1], c[2], c.real("margin"))),
      LOSS(hinge_embedding_loss, (c[0], c[1], c.real("margin"))),
      LOSS(cosine_embedding_loss, (c[0], c[1], c[2], c.real("margin"))),
      LOSS(triplet_margin_loss,
           (c[0], c[1], c[2], c.real("margin"), c.real("p"), c.real("eps"), c.flag("swap"))),
  };
}

template <bool (*Reduces)(const Statement&)>
bool weighted(const Statement& call) {
  return call.operands[2] != kAbsent && Reduces(call);
}
bool by_none(const Statement& call) { return reduces_by(call, "none"); }

#define SOFT_MARGINS \
  c[1].mul(at::log_sigmoid(c[0])).add(c[1].neg().add(1).mul(at::log_sigmoid(c[0].neg()))).neg()

Rows class_loss_rows() {
  return {
      LOSS_AS("cross_entropy", cross_entropy_loss, (c[0], c[1], c.optional(2)),
              c.integer("ignore_index"), c.real("label_smoothing")),
      LOSS_AS("nll_loss", nll_loss_nd, (c[0], c[1], c.optional(2)), c.integer("ignore_index")),
      LOSS(multi_margin_loss, (c[0], c[1], c.integer("p"), c.real("margin"), c.optional(2))),
      CALL_IF(weighted<by_mean>, "multilabel_soft_margin_loss",
              SOFT_MARGINS.mul(c[2]).mean(1).mean()),
      CALL_IF(weighted<by_sum>, "multilabel_soft_margin_loss",
              SOFT_MARGINS.mul(c[2]).mean(1).sum()),
      CALL_IF(weighted<by_none>, "multilabel_soft_margin_loss", SOFT_MARGINS.mul(c[2]).mean(1)),
      TERMS("multilabel_soft_margin_loss", SOFT_MARGINS.mean(1)),
      LOSS(multilabel_margin_loss, (c[0], c[1])),
      // The lengths have their type spelled out, as there is a form that takes tensors too.
      LOSS(ctc_loss, (c[0].log_softmax(2), c[1], at::IntArrayRef(c.integers("input_lengths")),
                      at::IntArrayRef(c.integers("target_lengths")), c.integer("blank"))),
  };
}

Rows distance_rows() {
  return {
      CALL("cosine_similarity", at::cosine_similarity(c[0], c[1], c.integer("dim"), c.real("eps"))),
      CALL("pairwise_distance",
           at::pairwise_distance(c[0], c[1], c.real("p"), c.real("eps"), c.flag("keepdim"))),
      CALL("cdist", at::cdist(c[0], c[1], c.real("p"))),
      CALL("pdist", at::pdist(c[0], c.real("p"))),
      METHOD(dist, c[1], c.real("p")),
      CALL("normalize", c[0].div(at::linalg_vector_norm(c[0], c.real("p"), c.integer("dim"), true)
                                     .clamp_min(c.real("eps"))
                                     .expand_as(c[0]))),
      METHOD(renorm, c.real("p"), c.integer("dim"), c.real("maxnorm")),
  };
}

}  // namespace

std::vector<Rows> pointwise_families() {
  return {unary_rows(),   arithmetic_rows(), activation_rows(), logic_rows(),
          special_rows(), loss_rows(),       class_loss_rows(), distance_rows()};
}

}  // namespace gradfuzz::libtorch
