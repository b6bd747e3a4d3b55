#include <array>
#include <numbers>

#include "ops/table/families/shorthand.h"
#include "ops/table/families/steps.h"

namespace gradfuzz {
namespace {

using enum Domain;

Scalar logaddexp(X a, X b) { return log_sum_exp(std::array{a, b}); }

/// A usual formula for one operand's share is 1 less the other's, which rounds like a sigmoid.
Scalar usual_logaddexp(X a, X b) { return logaddexp(a, b) + noise_in(a - b, 1, 1); }

template <Scalar (*Natural)(X, X)>
Scalar in_base_2(X a, X b) {
  using std::numbers::ln2;
  return Natural(a * ln2, b * ln2) / ln2;
}

Scalar copysign(X size, X sign) {
  const int side = compare(sign, 0.0);
  // The sign of a zero decides, and engines need not agree on that sign.
  if (side == 0) ++Tape::current().hazards().jumps;
  // A usual slope is the result over the operand, which is 0 / 0 also at a locally constant zero.
  if (size.tracked && overlap(size.number, 0.0)) ++Tape::current().hazards().non_finite;
  return abs(size) * (side < 0 ? -1.0 : 1.0);
}

Scalar usual_copysign(X size, X sign) { return divided_out(copysign(size, sign)); }

Op scaled_sum(const char* name, double sign, unsigned traits) {
  return {.name = name,
          .operands = {{"input"}, {"other"}},
          .attributes = {real("alpha", 1)},
          .traits = kPointwise | kLinear | kComplex | traits,
          .draw =
              [](Draw& d) {
                d.broadcast_operand(d.operand({}), kAny, true);
                if (d.chance(0.3)) d.set("alpha", d.coefficient());
              },
          .forward =
              [sign](const Call& c) {
                const double alpha = sign * c.real("alpha");
                return map([&](X a, X b) { return a + (alpha == 1 ? b : alpha * b); }, c[0], c[1]);
              }};
}

Op add_combined(const char* name, Scalar (*combine)(X, X), Domain last) {
  return {.name = name,
          .operands = {{"input"}, {"tensor1"}, {"tensor2"}},
          .attributes = {real("value", 1)},
          .traits = kPointwise | kComplex,
          .draw =
              [last](Draw& d) {
                d.broadcast_operand(d.broadcast_operand(d.operand({}), kAny, true), last, true);
                d.set("value", d.coefficient());
              },
          .forward =
              [combine](const Call& c) {
                const double value = c.real("value");
                const Tensor combined = map(combine, c[1], c[2]);
                return map([&](X x, X term) { return x + value * term; }, c[0], combined);
              }};
}

Op power() {
  return {.name = "pow",
          .operands = {{"input"}, {"exponent"}},
          .traits = kPointwise | kComplex,
          .draw =
              [](Draw& d) {
                if (d.chance(0.6)) {
                  d.broadcast_operand(d.operand({.domain = kPositive}), kAny, true);
                } else {
                  // A constant whole exponent is smooth at any base.
                  const Shape shape = d.operand({});
                  d.constant(d.chance(0.5) ? shape : Shape{}, kWhole);
                }
              },
          .forward = [](const Call& c) { return map(pow, c[0], c[1]); }};
}

Op scalar_power() {
  return {
      .name = "pow_scalar",
      .attributes = {real("exponent", 2)},
      .traits = kPointwise | kComplex,
      .draw =
          [](Draw& d) {
            const double exponent = d.one_of({0., 1., 2., 3., 4., -1., -2., 0.5, -0.5, 1.5});
            const Domain whole = exponent < 0 ? kNonZero : kAny;
            d.operand({.domain = exponent == std::trunc(exponent) ? whole : kPositive});
            d.set("exponent", exponent);
          },
      .forward =
          [](const Call& c) { return map([&](X x) { return pow(x, c.real("exponent")); }, c[0]); }};
}

Op interpolation() {
  return {.name = "lerp",
          .operands = {{"input"}, {"end"}, {"weight"}},
          .traits = kPointwise | kComplex,
          .draw =
              [](Draw& d) {
                d.broadcast_operand(d.broadcast_operand(d.operand({}), kAny, true), kAny, false);
              },
          .forward =
              [](const Call& c) {
                // From the nearer end, as libraries do so that both ends are exact.
                const auto between = [](X a, X b, X w) {
                  return magnitude(w) < 0.5 ? a + w * (b - a) : b - (b - a) * (1.0 - w);
                };
                return map(between, c[0], c[1], c[2]);
              }};
}

Op times_power_of_two() {
  return {.name = "ldexp",
          .operands = {{"input"}, {"other", Role::kIndex}},
          .traits = kPointwise | kLinear | kComplex,
          .draw =
              [](Draw& d) {
                Shape shape = d.operand({});
                if (d.chance(0.4))
                  shape.erase(shape.begin(), shape.begin() + d.integer(0, std::ssize(shape)));
                Ints exponents = d.repeating(element_count(shape), 8);
                for (int64_t& exponent : exponents) exponent -= 3;
                d.indices(shape, exponents);
              },
          .forward =
              [](const Call& c) {
                const auto scaled = [](X x, X exponent) {
                  // Every real type holds these powers.
                  if (std::abs(exponent.value()) > 14)
                    reject("an exponent must lie between -14 and 14");
                  return x * std::exp2(exponent.value());
                };
                expect_indices(c[1], 15, -14);
                return map(scaled, c[0], broadcast_to(c[1], c[0].shape));
              }};
}

}  // namespace

std::vector<Op> arithmetic_ops() {
  const auto draw_other = [](Draw& d) { d.set("other", d.coefficient()); };
  return {
      scaled_sum("add", 1, kStandIn),
      binary(
          "mul", [](X a, X b) { return a * b; }, kPointwise | kStandIn | kComplex),
      scaled_sum("sub", -1, 0),
      binary(
          "div", [](X a, X b) { return a / b; }, kPointwise | kComplex, kAny, kNonZero),
      tuned(
          "add_scalar", {real("other", 1)}, draw_other,
          [](X x, const Call& c) { return x + c.real("other"); }, kPointwise | kLinear | kComplex),
      tuned(
          "mul_scalar", {real("other", 2)}, draw_other,
          [](X x, const Call& c) { return x * c.real("other"); }, kPointwise | kLinear | kComplex),
      power(),
      scalar_power(),
      binary(
          "maximum", [](X a, X b) { return maximum(std::array{a, b}); }, kElementwise),
      binary(
          "minimum", [](X a, X b) { return minimum(std::array{a, b}); }, kElementwise),
      binary("atan2", atan2),
      binary("hypot", [](X a, X b) { return sqrt(a * a + b * b); }),
      allowing_each(binary("logaddexp", logaddexp, kElementwise), usual_logaddexp),
      binary(
          "xlogy", [](X a, X b) { return a * log(b); }, kPointwise, kAny, kPositive),
      interpolation(),
      add_combined(
          "addcmul", [](X a, X b) { return a * b; }, kAny),
      add_combined(
          "addcdiv", [](X a, X b) { return a / b; }, kNonZero),
      times_power_of_two(),
      allowing_each(binary("copysign", copysign), usual_copysign),
      binary(
          "fmod", [](X a, X b) { return a - b * truncated(a / b); }, kPointwise, kAny, kNonZero),
      binary(
          "remainder", [](X a, X b) { return a - b * rounded_down(a / b); }, kPointwise, kAny,
          kNonZero),
      binary(
          "fmax", [](X a, X b) { return maximum(std::array{a, b}); }, kElementwise),
      binary(
          "fmin", [](X a, X b) { return minimum(std::array{a, b}); }, kElementwise),
      allowing_each(binary("logaddexp2", in_base_2<logaddexp>, kElementwise),
                    in_base_2<usual_logaddexp>),
      binary(
          "xlog1py", [](X a, X b) { return a * log1p(b); }, kElementwise, kAny, kAboveMinusOne),
  };
}

}  // namespace gradfuzz
