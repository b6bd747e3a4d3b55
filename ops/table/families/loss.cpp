#include <array>
#include <numbers>

#include "ops/table/families/distances.h"
#include "ops/table/families/losses.h"

namespace gradfuzz {
namespace {

using std::numbers::pi;
using enum Domain;

constexpr OperandSpec kSigns{"target", Role::kConstant};

/// Applies `f` to the elements of the first two operands, which have one shape.
template <class F, class... Rest>
Tensor paired(C c, F f, const Rest&... rest) {
  expect_shape(c[1], "the second operand", c[0].shape);
  return map(f, c[0], c[1], rest...);
}

/// The terms of a loss that has no other operands.
Op elementwise(const char* name, std::vector<AttributeSpec> attributes, void (*draw)(Draw&),
               Scalar (*f)(X, X, C), OperandSpec target = {"target"}) {
  return {.name = name,
          .operands = {{"input"}, target},
          .attributes = std::move(attributes),
          .draw = draw,
          .forward = [f](C c) { return paired(c, [&](X x, X t) { return f(x, t, c); }); }};
}

void draw_pair(Draw& d) { d.shaped_operand(d.operand({}), kAny); }
void draw_signs(Draw& d) { d.constant(d.operand({}), kSign); }

/// Only a constant can be zero, as it is on the edge of the domain.
void draw_counts(Draw& d, const Shape& shape) {
  if (d.chance(0.25)) {
    d.constant(shape, kWhole);
  } else {
    d.shaped_operand(shape, kPositive);
  }
}

double sign_of(X target) {
  if (!target.is_exact_constant() || std::abs(target.value()) != 1) {
    reject("target must hold only 1 and -1");
  }
  return target.value();
}

Scalar smooth_l1(X gap, double beta) {
  if (!(beta >= 0)) reject("beta must not be negative");
  if (beta == 0) return abs(gap);
  const auto from_middle = [beta](X v) {
    return join(
        v, beta, [beta](X u) { return 0.5 * u * u / beta; }, [beta](X u) { return u - beta / 2; });
  };
  return join(gap, -beta, [beta](X v) { return -v - beta / 2; }, from_middle);
}

Scalar huber(X x, X target, C c) {
  if (!(c.real("delta") > 0)) reject("delta must be positive");
  return c.real("delta") * smooth_l1(x - target, c.real("delta"));
}

Tensor binary_cross_entropy(C c) {
  const auto clamped_log = [](X v) { return maximum(std::array{log(v), Scalar(-100.0)}); };
  const auto term = [&](X x, X t, X weight) {
    for (X share : {x, t}) {
      if (compare(share, 0.0) < 0 || compare(share, 1.0) > 0) {
        reject("input and target must lie between 0 and 1");
      }
    }
    return weight * ((t - 1.0) * clamped_log(1.0 - x) - t * clamped_log(x));
  };
  return paired(c, term, weight_or_ones(c, 2, c[0].shape));
}

void draw_binary_cross_entropy(Draw& d) {
  const Shape shape = d.operand({.domain = kProbability});
  d.shaped_operand(shape, kProbability);
  draw_loss_weight(d, shape);
}

Tensor entropy_with_logits(C c) {
  const auto term = [](X x, X t, X weight, X positive) {
    return weight * ((1.0 - t) * x + (1.0 + (positive - 1.0) * t) * softplus(-x));
  };
  return paired(c, term, weight_or_ones(c, 2, c[0].shape), weight_or_ones(c, 3, c[0].shape));
}

void draw_entropy_with_logits(Draw& d) {
  const Shape shape = d.operand({});
  // Hard labels are among the special values of the wider domain.
  d.shaped_operand(shape, d.chance(0.7) ? kProbability : kAny);
  draw_loss_weight(d, shape);
  draw_loss_weight(d, shape);
}

Tensor divergence(C c) {
  const Tensor terms = paired(c, [&](X x, X t) {
    if (c.flag("log_target")) return exp(t) * (t - x);
    return !t.tracked && t.number.is_exact_zero() ? t * x : t * log(t) - t * x;
  });
  const bool by_batch = c.choice("reduction") == "batchmean" && terms.rank() > 0;
  return reduced_loss(terms, c, static_cast<double>(by_batch ? terms.shape[0] : terms.size()));
}

void draw_divergence(Draw& d) {
  const bool log_target = d.chance(0.4);
  d.set("log_target", log_target);
  if (log_target) {
    draw_pair(d);
  } else {
    draw_counts(d, d.operand({}));
  }
}

Scalar poisson(X x, X t, C c) {
  if (t.value() < 0) reject("target must not be negative");
  // Engines compute Stirling's term everywhere and then mask it. It has no slope at zero.
  if (c.flag("full") && t.tracked && overlap(t.number, 0.0)) ++Tape::current().hazards().non_finite;
  const Scalar term = c.flag("log_input") ? exp(x) - t * x : x - t * log(x + c.real("eps"));
  if (!c.flag("full") || compare(t, 1.0) <= 0) return term;
  return term + t * log(t) - t + 0.5 * log(2 * pi * t);
}

void draw_poisson(Draw& d) {
  const bool log_input = d.chance(0.5);
  draw_counts(d, d.operand({.domain = log_input ? kAny : kPositive}));
  d.set("log_input", log_input);
  d.set("full", d.chance(0.4));
  d.set("eps", d.one_of({0.25, 0x1p-10, 0x1p-27}));
}

Tensor gaussian(C c) {
  expect_shape(c[2], "var", c[0].shape);
  const auto term = [&](X x, X t, X var) {
    const bool is_clamped_constant = !var.tracked && var.value() > 0 && var.value() < c.real("eps");
    const Scalar spread = is_clamped_constant ? Scalar(c.real("eps")) : above_eps(var, c);
    const Scalar gap = x - t;
    return 0.5 * (log(spread) + gap * gap / spread + (c.flag("full") ? std::log(2 * pi) : 0));
  };
  return paired(c, term, c[2]);
}

void draw_gaussian(Draw& d) {
  const Shape shape = d.operand({});
  d.shaped_operand(shape, kAny);
  const bool is_clamped = d.chance(0.25);
  is_clamped ? d.constant(shape, kPositive) : d.shaped_operand(shape, kPositive);
  d.set("full", d.chance(0.4));
  d.set("eps", is_clamped ? 1.375 : d.one_of({0x1p-10, 0x1p-20}));
}

Tensor margin_ranking(C c) {
  expect_shape(c[2], "target", c[0].shape);
  return paired(
      c, [&](X a, X b, X t) { return hinge(c.real("margin") - sign_of(t) * (a - b)); }, c[2]);
}

void draw_margin_ranking(Draw& d) {
  const Shape shape = d.operand({});
  d.shaped_operand(shape, kAny);
  d.constant(shape, kSign);
  d.set("margin", d.one_of({0.0, 0.5, 1.0, -0.5}));
}

/// `guard` is added to each squared norm.
Tensor cosine_embedding(C c, Ball guard) {
  expect_rank(c[0], "input1", 2, 2);
  expect_shape(c[1], "input2", c[0].shape);
  expect_shape(c[2], "target", {c[0].shape[0]});
  const auto dots = [](const Tensor& a, const Tensor& b) {
    return reduce(map(std::multiplies(), a, b), {1}, false, sum);
  };
  const auto term = [&](X both, X first, X second, X t) {
    const Scalar cosine = both / sqrt((first + Scalar(guard)) * (second + Scalar(guard)));
    return sign_of(t) > 0 ? 1.0 - cosine : hinge(cosine - c.real("margin"));
  };
  return map(term, dots(c[0], c[1]), dots(c[0], c[0]), dots(c[1], c[1]), c[2]);
}

void draw_cosine_embedding(Draw& d) {
  const Shape shape = d.operand({.min_rank = 2, .max_rank = 2, .non_empty = true});
  d.shaped_operand(shape, kAny);
  d.constant({shape[0]}, kSign);
  d.set("margin", d.one_of({0.0, 0.5, -0.5, 0.25}));
}

Tensor triplet_margin(C c) {
  expect_rank(c[0], "anchor", 2, 2);
  if (!(c.real("margin") > 0)) reject("margin must be positive");
  const Tensor near = distances_of_rows(c[0], c[1], c);
  Tensor far = distances_of_rows(c[0], c[2], c);
  if (c.flag("swap")) {
    far = map([](X a, X b) { return minimum(std::array{a, b}); }, far,
              distances_of_rows(c[1], c[2], c));
  }
  return map([&](X a, X b) { return hinge(c.real("margin") + a - b); }, near, far);
}

void draw_triplet_margin(Draw& d) {
  const Shape shape = d.operand({.min_rank = 2, .max_rank = 2, .non_empty = true});
  d.shaped_operand(shape, kAny);
  d.shaped_operand(shape, kAny);
  d.set("margin", d.one_of({1.0, 0.5, 3.0}));
  draw_p(d);
  d.set("eps", d.one_of({0x1p-10, 0x1p-20, 0.25}));
  d.set("swap", d.chance(0.4));
}

}  // namespace

Op with_reduction(Op op, const std::vector<std::string>& choices) {
  op.attributes.push_back(choice("reduction", choices));
  op.draw = [draw = op.draw, choices](Draw& d) {
    draw(d);
    d.set("reduction", choices[d.integer(0, std::ssize(choices) - 1)]);
  };
  return op;
}

Tensor reduced_loss(Tensor losses, const Call& c, const Scalar& count) {
  const std::string& reduction = c.choice("reduction");
  if (reduction == "none") return losses;
  return reduce(losses, {}, false, [&](Scalars terms) {
    return reduction == "sum" ? accumulated(terms) : accumulated(terms) / count;
  });
}

Op loss(Op terms) {
  for (auto* form : {&terms.forward, &terms.allowance.formula}) {
    if (!*form) continue;
    *form = [inner = *form](C c) {
      const Tensor losses = inner(c).tensors.front();
      return reduced_loss(losses, c, static_cast<double>(losses.size()));
    };
  }
  return with_reduction(std::move(terms));
}

void draw_loss_weight(Draw& d, const Shape& shape) {
  if (d.chance(0.5)) {
    d.absent();
  } else {
    d.constant(shape, d.chance(0.8) ? kPositive : kWhole);
  }
}

Tensor weight_or_ones(const Call& c, size_t operand, const Shape& shape) {
  if (!c.has(operand)) return map([](X) { return Scalar(1.0); }, Tensor(shape));
  expect_shape(c[operand], "a weight", shape);
  return c[operand];
}

std::vector<Op> loss_ops() {
  std::vector<Op> ops = {
      loss(elementwise("mse_loss", {}, draw_pair, [](X x, X t, C) { return pow(x - t, 2.0); })),
      real_valued(
          loss(elementwise("l1_loss", {}, draw_pair, [](X x, X t, C) { return abs(x - t); }))),
      loss(elementwise(
          "soft_margin_loss", {}, draw_signs, [](X x, X t, C) { return softplus(-sign_of(t) * x); },
          kSigns)),
      loss(elementwise(
          "smooth_l1_loss", {real("beta", 1)},
          [](Draw& d) {
            draw_pair(d);
            d.set("beta", d.one_of({1.0, 0.5, 2.0, 0.0}));
          },
          [](X x, X t, C c) { return smooth_l1(x - t, c.real("beta")); })),
      loss(elementwise(
          "huber_loss", {real("delta", 1)},
          [](Draw& d) {
            draw_pair(d);
            d.set("delta", d.one_of({1.0, 0.5, 2.0}));
          },
          huber)),
      loss({.name = "binary_cross_entropy",
            .operands = {{"input"}, {"target"}, kLossWeight},
            .draw = draw_binary_cross_entropy,
            .forward = binary_cross_entropy}),
      loss({.name = "binary_cross_entropy_with_logits",
            .operands = {{"input"}, {"target"}, kLossWeight, {"pos_weight", Role::kConstant, true}},
            .draw = draw_entropy_with_logits,
            .forward = entropy_with_logits}),
      with_reduction({.name = "kl_div",
                      .operands = {{"input"}, {"target"}},
                      .attributes = {flag("log_target")},
                      .draw = draw_divergence,
                      .forward = divergence},
                     {"mean", "sum", "none", "batchmean"}),
      loss(elementwise("poisson_nll_loss",
                       {flag("log_input", true), flag("full"), real("eps", 0.25)}, draw_poisson,
                       poisson)),
      loss({.name = "gaussian_nll_loss",
            .operands = {{"input"}, {"target"}, {"var"}},
            .attributes = {flag("full"), real("eps", 0x1p-10)},
            .draw = draw_gaussian,
            .forward = gaussian}),
      loss({.name = "margin_ranking_loss",
            .operands = {{"input1"}, {"input2"}, kSigns},
            .attributes = {real("margin", 0)},
            .draw = draw_margin_ranking,
            .forward = margin_ranking}),
      loss(elementwise(
          "hinge_embedding_loss", {real("margin", 1)},
          [](Draw& d) {
            draw_signs(d);
            d.set("margin", d.one_of({1.0, 0.5, 2.0, 0.0}));
          },
          [](X x, X t, C c) { return sign_of(t) > 0 ? x : hinge(c.real("margin") - x); }, kSigns)),
      loss({.name = "cosine_embedding_loss",
            .operands = {{"input1"}, {"input2"}, kSigns},
            .attributes = {real("margin", 0)},
            .draw = draw_cosine_embedding,
            .forward = [](C c) { return cosine_embedding(c, 1e-12); },
            // The guard may have been rounded to float32.
            .allowance = {.formula =
                              [](C c) {
                                return cosine_embedding(c, {1e-12, 1e-12 * FLT_EPSILON});
                              }}}),
      loss({.name = "triplet_margin_loss",
            .operands = {{"anchor"}, {"positive"}, {"negative"}},
            .attributes = {real("margin", 1), real("p", 2), real("eps", 0x1p-10), flag("swap")},
            .traits = kComposite,
            .draw = draw_triplet_margin,
            .forward = triplet_margin}),
  };
  for (Op& op : class_loss_ops()) ops.push_back(std::move(op));
  return ops;
}

}  // namespace gradfuzz
