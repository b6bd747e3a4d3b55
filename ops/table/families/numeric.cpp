// Small conversions, and the kernels that PyTorch's own derivatives and decompositions call.
#include <array>
#include <numbers>

#include "ops/table/families/composing.h"
#include "ops/table/families/steps.h"

namespace gradfuzz {
namespace {

using enum Domain;
using std::numbers::pi;

constexpr OperandSpec kMask{"mask", Role::kMask};
constexpr OperandSpec kIndex{"index", Role::kIndex};

Scalar mantissa(X x) {
  if (!std::isfinite(x.value())) reject("the input must be finite");
  if (compare(x, 0.0) == 0) return x;
  const double power = std::ldexp(1.0, std::ilogb(x.value()));
  const double edge = std::copysign(power, x.value());
  return x * level_between(x, edge, 2 * edge, 0.5 / power);
}

/// It moves by one unit in the last place, which is within its rounding. From zero it moves to a
/// subnormal number.
Scalar nextafter(X x, X toward) {
  compare(x, toward);
  return x * 1.0 + noise_of(2 * std::abs(x.value())) + Scalar(rounded(0));
}

Tensor mvlgamma(C c) {
  const int64_t p = c.at_least("p", 1);
  if (p > 3) reject("p may be at most 3");
  const auto check = [&](X x) {
    if (!(2 * x.value() > static_cast<double>(p - 1)))
      reject("the input must be above (p - 1) / 2");
    return Scalar(rounded(static_cast<double>(p * (p - 1)) * std::log(pi) / 4));
  };
  Tensor total = map(check, c[0]);
  for (int64_t k = 0; k < p; ++k) {
    const Tensor shifted = map([&](X x) { return x - static_cast<double>(k) / 2; }, c[0]);
    total = map(std::plus(), total, result_of("lgamma", {shifted}));
  }
  return total;
}

Op float_power() {
  Op op = binary("float_power", pow, kElementwise, kPositive);
  op.forward = [](C c) {
    const auto raise = [](X base, X exponent) {
      const Scalar narrow = base * 1.0;
      const Scalar power = exponent * 1.0;
      const Rounding wide(DType::kF64);
      return pow(narrow, power);
    };
    return map(raise, c[0], c[1]);
  };
  op.result_type = [](C) { return DType::kF64; };
  return op;
}

Tensor softmax_backward(C c) {
  expect_shape(c[1], "output", c[0].shape);
  const Tensor along = reduce(map(std::multiplies(), c[0], c[1]), {c.axis("dim")}, true, sum);
  return map([](X gradient, X y, X total) { return y * gradient - y * total; }, c[0], c[1], along);
}

Shape draw_masked_index(Draw& d) {
  const int64_t size = d.operand({.min_rank = 1, .max_rank = 1, .non_empty = true})[0];
  Shape shape{d.size()};
  d.mask(shape);
  d.indices(shape, d.repeating(shape[0], size));
  return shape;
}

Tensor where_masked(C c, const Tensor& x, double otherwise) {
  expect_rank(c[0], "input", 1, 1);
  expect_rank(c[2], "index", 1, 1);
  expect_shape(x, "values", c[2].shape);
  return map([&](X kept, X mask) { return mask.value() != 0 ? kept : otherwise; }, x,
             broadcast_to(c[1], x.shape));
}

}  // namespace

std::vector<Op> numeric_ops() {
  return {
      unary(
          "deg2rad", [](X x) { return x * Scalar(rounded(pi / 180)); }, kAny, kPointwise | kLinear),
      unary(
          "rad2deg", [](X x) { return x * Scalar(rounded(180 / pi)); }, kAny, kPointwise | kLinear),
      unary(
          "positive", [](X x) { return x; }, kAny, kElementwise | kLinear | kMayAlias | kComplex),
      unary("zero", zero, kAny, kPointwise | kLinear | kComplex),
      unary("frexp", mantissa, kNonZero, kElementwise),
      binary("nextafter", nextafter),
      binary("clamp_min", [](X a, X b) { return maximum(std::array{a, b}); }),
      binary("clamp_max", [](X a, X b) { return minimum(std::array{a, b}); }),
      float_power(),
      {.name = "mvlgamma",
       .attributes = {integer("p", 1)},
       .traits = kPointwise,
       .draw =
           [](Draw& d) {
             d.operand({.domain = kAboveOne});
             d.set("p", d.integer(1, 3));
           },
       .forward = mvlgamma},
      variant("safe_softmax", reduction_ops(), "softmax"),
      {.name = "softmax_backward_data",
       .operands = {{"grad_output"}, {"output"}},
       .attributes = {integer("dim")},
       .draw =
           [](Draw& d) {
             const Shape shape = d.operand(kHasElements);
             d.shaped_operand(shape, kProbability);
             d.axis("dim", shape);
           },
       .forward = softmax_backward},
      {.name = "native_dropout_backward",
       .operands = {{"grad_output"}, kMask},
       .attributes = {real("scale", 2)},
       .traits = kElementwise | kLinear,
       .draw =
           [](Draw& d) {
             d.mask(d.operand({}));
             d.set("scale", d.coefficient());
           },
       .forward =
           [](C c) {
             return map([&](X x, X mask) { return x * (mask.value() * c.real("scale")); }, c[0],
                        broadcast_to(c[1], c[0].shape));
           }},
      {.name = "unsafe_masked_index",
       .operands = {{"input"}, kMask, kIndex},
       .attributes = {real("fill", 0)},
       .traits = kLinear | kComplex,
       .draw =
           [](Draw& d) {
             draw_masked_index(d);
             d.set("fill", d.coefficient());
           },
       .forward =
           [](C c) { return where_masked(c, result_of("take", {c[0], c[2]}), c.real("fill")); }},
      {.name = "unsafe_masked_index_put_accumulate",
       .operands = {{"input"}, kMask, kIndex, {"values"}},
       .traits = kLinear | kSums | kComplex,
       .draw = [](Draw& d) { d.shaped_operand(draw_masked_index(d), kAny); },
       .forward =
           [](C c) { return result_of("index_add", {c[0], c[2], where_masked(c, c[3], 0)}); }},
  };
}

}  // namespace gradfuzz
