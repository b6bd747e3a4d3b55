// The last operand of each op stands for what was drawn, and no engine reads it. Where it holds a
// mask, a positive element is kept and any other is dropped.
#include <algorithm>

#include "ops/table/families/composing.h"
#include "ops/table/families/products.h"

namespace gradfuzz {
namespace {

using namespace products;

constexpr OperandSpec kDrawn{"drawn", Role::kConstant};
/// Where SELU saturates, which alpha dropout puts in the place of a dropped element.
constexpr double kSaturated = -1.7580993408473766;

double probability(const CallAttributes& c) {
  const double p = c.real("p");
  if (!(p > 0 && p < 1)) reject("p must lie between 0 and 1");
  return p;
}

/// An element that the result cannot tell from a dropped one leaves its derivative unknown.
Scalar kept_or(X x, X mask, double dropped) {
  if (x.varies() && overlap(x.number, Ball(dropped, 8 * step_error() * std::abs(dropped))))
    ++Tape::current().hazards().jumps;
  return mask.value() > 0 ? x : Scalar(dropped);
}

Scalar dropped_out(X x, X mask, double p) { return kept_or(x, mask, 0) / (1 - p); }

/// It restores a mean of 0 and a variance of 1.
struct Affine {
  double scale, shift;

  explicit Affine(double p)
      : scale(1 / std::sqrt((kSaturated * kSaturated * p + 1) * (1 - p))),
        shift(-scale * kSaturated * p) {}
};

Scalar alpha_dropped_out(X x, X mask, double p) {
  const Affine affine(p);
  // Engines add and take away a term as large as the saturated value.
  return kept_or(x, mask, kSaturated) * Scalar(rounded(affine.scale)) + affine.shift + noise_of(2);
}

/// For each of the mask's elements, whether any that it covers differs from a dropped one.
std::vector<double> kept_in(const Shown& shown, double dropped) {
  const Array& result = shown.last_result;
  std::vector<double> mask(array_size(shown.shape), -1);
  const double rounding = 4 * epsilon_of(result.dtype) * std::abs(dropped);
  for (size_t at = 0; at < result.data.size(); ++at) {
    if (!(std::abs(result.data[at] - dropped) <= rounding))
      mask[at / (result.data.size() / mask.size())] = 1;
  }
  return mask;
}

void draw_probability(Draw& d) { d.set("p", d.one_of({0.5, 0.5, 0.25, 0.125, 0.75})); }

/// With a `rank`, whole channels of a batch of that rank are dropped.
Op dropout(const char* name, bool is_alpha, int64_t rank = 0) {
  const auto mask_shape = [rank](const Shape& shape) {
    return rank > 0 ? Shape{shape[0], shape[1]} : shape;
  };
  return {.name = name,
          .operands = {{"input"}, kDrawn},
          .attributes = {real("p", 0.5)},
          .draw =
              [=](Draw& d) {
                const Want want{
                    .min_rank = rank, .max_rank = rank > 0 ? rank : 5, .non_empty = true};
                d.constant(mask_shape(d.operand(want)), Domain::kSign);
                draw_probability(d);
              },
          .forward =
              [=](C c) {
                if (rank > 0) expect_rank(c[0], "input", rank, rank);
                expect_shape(c[1], "drawn", mask_shape(c[0].shape));
                Tensor mask = c[1];
                mask.shape.resize(c[0].shape.size(), 1);
                const double p = probability(c);
                return map(
                    [&](X x, X kept) {
                      return (is_alpha ? alpha_dropped_out : dropped_out)(x, kept, p);
                    },
                    c[0], mask);
              },
          .reveal =
              [=](const CallAttributes& c, const Shown& shown) {
                const Affine affine(probability(c));
                return kept_in(shown, is_alpha ? affine.scale * kSaturated + affine.shift : 0);
              }};
}

double within_bounds(const CallAttributes& c, double slope) {
  if (!(c.real("lower") <= c.real("upper"))) reject("lower must not be above upper");
  return std::clamp(slope, c.real("lower"), c.real("upper"));
}

/// What is drawn is the slope of each negative element.
Op rrelu() {
  return {.name = "rrelu",
          .operands = {{"input"}, kDrawn},
          .attributes = {real("lower", 0.125), real("upper", 0.375)},
          .draw =
              [](Draw& d) {
                d.constant(d.operand({.non_empty = true}), Domain::kProbability);
                d.set("lower", d.one_of({0.125, 0.25, 0.0625}));
                d.set("upper", d.one_of({0.375, 0.75, 2.0}));
              },
          .forward =
              [](C c) {
                expect_shape(c[1], "drawn", c[0].shape);
                within_bounds(c, 0);
                const auto leaky = [&](X x, X drawn) {
                  // It is read from a quotient of two rounded numbers.
                  const double slope = within_bounds(c, drawn.value());
                  compare(x, 0.0);
                  return x.value() > 0 ? x : x * (slope + noise_of(2 * slope));
                };
                return map(leaky, c[0], c[1]);
              },
          .reveal =
              [](const CallAttributes& c, const Shown& shown) {
                std::vector<double> slopes;
                for (size_t at = 0;
                     shown.first_operand != nullptr && at < shown.last_result.data.size(); ++at) {
                  const double slope = shown.last_result.data[at] / shown.first_operand->data[at];
                  slopes.push_back(within_bounds(c, std::isfinite(slope) ? slope : 0));
                }
                return slopes;
              }};
}

/// Its second result is the weights after dropout, which an engine gives for values that have an
/// identity matrix beside them.
Results dropout_attention(C c) {
  expect_rank(c[1], "key", 4, 4);
  const Shape& key = c[1].shape;
  Tensor unit({key[2], key[2]});
  for (int64_t i = 0; i < key[2] && !Hollow::is_on(); ++i) unit.data[i * key[2] + i] = 1.0;
  const Tensor weights =
      result_of("scaled_dot_product_attention",
                {c[0], c[1], broadcast_to(unit, {key[0], key[1], key[2], key[2]})},
                {{"is_causal", c.flag("is_causal")}});
  expect_shape(c[3], "drawn", weights.shape);
  expect_shape(c[2], "value", {key[0], key[1], key[2], c[2].shape.empty() ? 0 : c[2].shape.back()});
  const double p = probability(c);
  // A weight that is masked is zero whatever is drawn.
  const auto drop = [&](X weight, X mask) {
    return weight.value() == 0 ? weight : dropped_out(weight, mask, p);
  };
  const Tensor kept = map(drop, weights, c[3]);
  return listed({matmul(kept, c[2]), kept});
}

void draw_dropout_attention(Draw& d) {
  const Shape q{d.integer(1, 2), d.integer(1, 2), d.integer(1, 3), d.integer(1, 3)};
  const int64_t keys = d.integer(1, 4);
  d.shaped_operand(q, Domain::kAny);
  d.shaped_operand({q[0], q[1], keys, q[3]}, Domain::kAny);
  d.shaped_operand({q[0], q[1], keys, d.integer(1, 3)}, Domain::kAny);
  d.constant({q[0], q[1], q[2], keys}, Domain::kSign);
  draw_probability(d);
  d.set("is_causal", d.chance(0.3));
}

}  // namespace

std::vector<Op> random_ops() {
  return {
      dropout("dropout", false),
      dropout("dropout1d", false, 3),
      dropout("dropout2d", false, 4),
      dropout("dropout3d", false, 5),
      dropout("alpha_dropout", true),
      dropout("feature_alpha_dropout", true, 3),
      rrelu(),
      {.name = "dropout_attention",
       .operands = {{"query"}, {"key"}, {"value"}, kDrawn},
       .attributes = {real("p", 0.5), flag("is_causal")},
       .draw = draw_dropout_attention,
       .forward = dropout_attention,
       .reveal = [](const CallAttributes&, const Shown& shown) { return kept_in(shown, 0); }},
  };
}

}  // namespace gradfuzz
