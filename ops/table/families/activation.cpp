#include <numbers>

#include "ops/table/families/shorthand.h"

namespace gradfuzz {
namespace {

Scalar relu(X x) { return join(x, 0, zero, std::identity()); }

Scalar leaky(X x, X slope) {
  return join(x, 0, [&](X v) { return slope * v; }, std::identity());
}

Scalar exponential_unit(X x, double alpha, double rate = 1) {
  return join(x, 0, [&](X v) { return alpha * expm1(v * rate); }, std::identity());
}

Scalar clamp(X x, double low, double high) {
  const auto capped = [&](X v) {
    return join(v, high, std::identity(), [&](X) { return Scalar(high); });
  };
  return join(x, low, [&](X) { return Scalar(low); }, capped);
}

Op clamping(const char* name, const char* low, const char* high) {
  return {.name = name,
          .attributes = {real(low, -1), real(high, 1)},
          .traits = kPointwise,
          .draw =
              [=](Draw& d) {
                d.operand({});
                d.set(low, d.one_of({-1.0, -2.0, -0.5, 0.0}));
                d.set(high, d.one_of({1.0, 0.5, 2.0, 6.0}));
              },
          .forward =
              [=](const Call& c) {
                if (!(c.real(low) < c.real(high))) reject("{} must be below {}", low, high);
                return map([&](X x) { return clamp(x, c.real(low), c.real(high)); }, c[0]);
              }};
}

/// Zero up to -3, `above` from 3, and `middle` in between.
Scalar hard(X x, const Piece& middle, const Piece& above) {
  return join(x, -3, zero, [&](X v) { return join(v, 3, middle, above); });
}

Scalar gelu(X x, const Call& c) {
  using namespace std::numbers;
  if (c.choice("approximate") == "none") return 0.5 * x * (1.0 + erf(x * (1 / sqrt2)));
  return 0.5 * x * (1.0 + tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

double positive(const Call& c, const char* name) {
  if (!(c.real(name) > 0)) reject("{} must be positive", name);
  return c.real(name);
}

Scalar thresholded_softplus(X x, const Call& c) {
  const double beta = positive(c, "beta");
  const Scalar scaled = x * beta;
  return compare(scaled, c.real("threshold")) > 0 ? x : softplus(scaled) / beta;
}

/// A constant that an engine still differentiates through.
Scalar flat(X x, double value) { return {value, kNoNode, x.tracked}; }

Scalar hardshrink(X x, double lambd) {
  return compare(x, lambd) > 0 || compare(x, -lambd) < 0 ? x : flat(x, 0);
}

Scalar softshrink(X x, double lambd) {
  const auto from_middle = [&](X v) {
    return join(v, lambd, zero, [&](X u) { return u - lambd; });
  };
  return join(x, -lambd, [&](X v) { return v + lambd; }, from_middle);
}

Op shrinking(const char* name, Scalar (*shrink)(X, double)) {
  return {.name = name,
          .attributes = {real("lambd", 0.5)},
          .traits = kElementwise,
          .draw =
              [](Draw& d) {
                d.operand({});
                d.set("lambd", d.one_of({0.5, 0.25, 1.0, 0.0}));
              },
          .forward =
              [shrink](const Call& c) {
                const double lambd = c.real("lambd");
                if (!(lambd >= 0)) reject("lambd must not be negative");
                // With nothing to cut out it is the identity, also at zero.
                return lambd == 0 ? c[0] : map([&](X x) { return shrink(x, lambd); }, c[0]);
              }};
}

Scalar threshold(X x, const Call& c) {
  const double edge = c.real("threshold");
  const double value = c.real("value");
  if (value == edge) return join(x, edge, [&](X) { return Scalar(value); }, std::identity());
  return compare(x, edge) > 0 ? x : flat(x, value);
}

Op softmin() {
  return {.name = "softmin",
          .attributes = {integer("dim")},
          .draw = [](Draw& d) { d.axis("dim", d.operand(kHasAxis)); },
          .forward =
              [](const Call& c) {
                return map_lanes(c[0], {c.axis("dim")}, [](std::span<Scalar> lane) {
                  for (Scalar& x : lane) x = -x;
                  const double shift = exp_shift(lane);
                  for (Scalar& x : lane) x = exp(x - shift);
                  const Scalar scale = reciprocal(sum(lane));
                  for (Scalar& x : lane) x = x * scale;
                });
              }};
}

Op parametric_relu() {
  return {.name = "prelu",
          .operands = {{"input"}, {"weight"}},
          .draw =
              [](Draw& d) {
                const Shape shape = d.operand({.non_empty = true});
                d.shaped_operand({shape.size() >= 2 && d.chance(0.7) ? shape[1] : 1}, Domain::kAny);
              },
          .forward =
              [](const Call& c) {
                Shape along_channels(c[0].rank(), 1);
                if (c[1].shape != Shape{1}) {
                  expect_rank(c[0], "input", 2, 8);
                  expect_shape(c[1], "weight", {c[0].shape[1]});
                  along_channels[1] = c[0].shape[1];
                }
                return map(leaky, c[0], reshaped(c[1], along_channels));
              }};
}

Op gated_unit() {
  return {.name = "glu",
          .attributes = {integer("dim", -1)},
          .draw =
              [](Draw& d) {
                Shape shape(d.integer(1, 3));
                for (int64_t& size : shape) size = d.integer(1, 3);
                shape[d.axis("dim", shape)] *= 2;
                d.shaped_operand(shape, Domain::kAny);
              },
          .forward =
              [](const Call& c) {
                const int64_t axis = c.axis("dim");
                const int64_t half = c[0].shape[axis] / 2;
                if (c[0].shape[axis] % 2 != 0) reject("axis {} must have an even size", axis);
                return map([](X a, X b) { return a * sigmoid(b); }, sliced(c[0], axis, 0, half),
                           sliced(c[0], axis, half, half));
              }};
}

}  // namespace

std::vector<Op> activation_ops() {
  const auto draw_alpha = [](Draw& d) { d.set("alpha", d.one_of({1.0, 0.5, 2.0})); };
  return {
      unary("relu", relu),
      complex_too(unary("sigmoid", sigmoid)),
      unary(
          "logsigmoid", [](X x) { return -softplus(-x); }, Domain::kAny, kElementwise),
      unary("silu", [](X x) { return x * sigmoid(x); }),
      unary("mish", [](X x) { return x * tanh(softplus(x)); }),
      complex_too(unary(
          "softsign", [](X x) { return x / (1.0 + abs(x)); }, Domain::kAny, kElementwise)),
      unary("selu",
            [](X x) { return 1.0507009873554805 * exponential_unit(x, 1.6732632423543772); }),
      unary(
          "hardsigmoid",
          [](X x) { return hard(x, [](X v) { return (v + 3.0) / 6.0; }, [](X) { return 1.0; }); }),
      unary("hardswish",
            [](X x) {  // From 3 on the usual formula still multiplies by 6 and divides again, and
                       // so rounds.
              return hard(x, [](X v) { return v * (v + 3.0) / 6.0; }, [](X v) { return v * 1.0; });
            }),
      tuned(
          "leaky_relu", {real("negative_slope", 0.25)},
          [](Draw& d) { d.set("negative_slope", d.one_of({0.25, 0.015625, 0.0, 2.0})); },
          [](X x, C c) {
            // In place, a negative slope would leave no way to tell the pieces apart.
            if (!(c.real("negative_slope") >= 0)) reject("negative_slope must not be negative");
            return leaky(x, c.real("negative_slope"));
          }),
      tuned("elu", {real("alpha", 1)}, draw_alpha,
            [](X x, C c) { return exponential_unit(x, positive(c, "alpha")); }),
      tuned(
          "celu", {real("alpha", 1)}, draw_alpha,
          [](X x, C c) { return exponential_unit(x, positive(c, "alpha"), 1 / c.real("alpha")); }),
      tuned(
          "gelu", {choice("approximate", {"none", "tanh"})},
          [](Draw& d) { d.set("approximate", std::string(d.one_of({"none", "tanh"}))); }, gelu,
          kElementwise),
      tuned(
          "softplus", {real("beta", 1), real("threshold", 20)},
          [](Draw& d) {
            d.set("beta", d.one_of({1.0, 1.0, 2.0, 0.5}));
            d.set("threshold", d.one_of({20.0, 20.0, 1.25}));
          },
          thresholded_softplus, kElementwise),
      clamping("clamp", "min", "max"),
      clamping("hardtanh", "min_val", "max_val"),
      parametric_relu(),
      gated_unit(),
      unary("relu6", [](X x) { return clamp(x, 0, 6); }),
      complex_too(unary(
          "tanhshrink", [](X x) { return x - tanh(x); }, Domain::kAny, kElementwise)),
      shrinking("hardshrink", hardshrink),
      shrinking("softshrink", softshrink),
      tuned(
          "threshold", {real("threshold", 0.5), real("value", 0)},
          [](Draw& d) {
            d.set("threshold", d.one_of({0.5, 0.0, -1.0, 1.0}));
            d.set("value", d.one_of({0.0, 0.5, -1.0, 2.0}));
          },
          threshold),
      softmin(),
  };
}

}  // namespace gradfuzz
