#include "ops/scalar/functions.h"

#include <algorithm>
#include <numbers>
#include <vector>

#include "ops/scalar/complex.h"

namespace gradfuzz {
namespace {

using std::numbers::pi;

double unit_reach(double) { return 1; }
double from_zero(double x) { return x; }
double inside_unit(double x) { return 1 - std::abs(x); }
double from_imaginary_unit(double x) { return std::hypot(1.0, x); }
double gaussian_reach(double x) { return 1 / (1 + std::min(std::abs(x), 30.0)); }

double logistic(double x) {
  const double small = std::exp(-std::abs(x));
  return (x >= 0 ? 1 : small) / (1 + small);
}

Slopes erf_slopes(Ball x, double sign) {
  const Ball square = x * x;
  Ball bell = rounded(sign * 2 * std::numbers::inv_sqrtpi * std::exp(-square.value));
  bell.error += std::abs(bell.value) * square.error;
  return {bell, -2.0 * x * bell};
}

/// The derivative of this order of sin(t) / t.
double sinc_derivative(double t, int order) {
  if (std::abs(t) >= 1) {
    const double value = std::sin(t) / t;
    const double first = (std::cos(t) - value) / t;
    if (order == 0) return value;
    return order == 1 ? first : -value - 2 * first / t;
  }
  double total = 0;
  double coefficient = 1;
  for (int power = 0; power <= 22; power += 2) {
    double term = coefficient;
    for (int k = 0; k < order; ++k) term *= power - k;
    if (power >= order) total += term * std::pow(t, power - order);
    coefficient /= -(power + 2.0) * (power + 3.0);
  }
  return total;
}

Slopes sinc_slopes(Ball x, Ball) {
  // The usual quotient cancels near 0 and loses a factor of 1/x per order. That is granted down
  // to 1e-3; closer in, it has too few digits left and an engine needs the series.
  const double loss = 1 / std::clamp(std::abs(x.value), 1e-3, 1.0);
  const double t = pi * x.value;
  return {{pi * sinc_derivative(t, 1), 4 * step_error() * loss},
          {pi * pi * sinc_derivative(t, 2), 16 * step_error() * loss * loss}};
}

Scalar integer_power(const Scalar& base, int64_t exponent) {
  if (exponent < 0) return reciprocal(integer_power(base, -exponent));
  if (exponent == 0) return {1.0, kNoNode, base.tracked};
  if (exponent == 1) return base;
  const Scalar half = integer_power(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

}  // namespace

Scalar reciprocal(const Scalar& x) {
  if (x.is_complex()) return of_complex::reciprocal(x);
  // The sign of a zero decides here, and engines need not agree on that sign.
  if (x.value() == 0 && !x.varies()) ++Tape::current().hazards().jumps;
  static constexpr Primitive kRule{[](double v) { return 1 / v; },
                                   [](double v) { return std::abs(v); },
                                   [](Ball, Ball y) { return Slopes{-(y * y), 2.0 * y * y * y}; }};
  return apply(kRule, x);
}

Scalar operator/(const Scalar& a, const Scalar& b) { return a * reciprocal(b); }

Scalar sqrt(const Scalar& x) {
  if (x.is_complex()) return exp(0.5 * log(x));
  static constexpr Primitive kRule{[](double v) { return std::sqrt(v); }, from_zero,
                                   [](Ball v, Ball y) { return Slopes{0.5 / y, -0.25 / (v * y)}; }};
  return apply(kRule, x);
}

Scalar exp(const Scalar& x) {
  if (x.is_complex()) return of_complex::exp(x);
  static constexpr Primitive kRule{[](double v) { return std::exp(v); }, unit_reach,
                                   [](Ball, Ball y) { return Slopes{y, y}; }};
  return apply(kRule, x);
}

Scalar expm1(const Scalar& x) {
  if (x.is_complex()) return of_complex::expm1(x);
  static constexpr Primitive kRule{[](double v) { return std::expm1(v); }, unit_reach,
                                   [](Ball v, Ball y) {
                                     const Ball slope(std::exp(v.value), (y + 1.0).error);
                                     return Slopes{slope, slope};
                                   },
                                   /*has_allowance=*/true};
  return apply(kRule, x);
}

Scalar log(const Scalar& x) {
  if (x.is_complex()) return of_complex::log(x);
  static constexpr Primitive kRule{[](double v) { return std::log(v); }, from_zero,
                                   [](Ball v, Ball) {
                                     const Ball slope = reciprocal(v);
                                     return Slopes{slope, -(slope * slope)};
                                   }};
  return apply(kRule, x);
}

Scalar log1p(const Scalar& x) {
  if (x.is_complex()) return log(1.0 + x);
  static constexpr Primitive kRule{[](double v) { return std::log1p(v); },
                                   [](double v) { return 1 + v; },
                                   [](Ball v, Ball) {
                                     const Ball slope = reciprocal(1.0 + v);
                                     return Slopes{slope, -(slope * slope)};
                                   }};
  return apply(kRule, x);
}

Scalar sin(const Scalar& x) {
  if (x.is_complex()) return -times_i(sinh(times_i(x)));
  static constexpr Primitive kRule{
      [](double v) { return std::sin(v); }, unit_reach,
      [](Ball v, Ball y) { return Slopes{rounded(std::cos(v.value)), -y}; }};
  return apply(kRule, x);
}

Scalar cos(const Scalar& x) {
  if (x.is_complex()) return cosh(times_i(x));
  static constexpr Primitive kRule{
      [](double v) { return std::cos(v); }, unit_reach,
      [](Ball v, Ball y) { return Slopes{rounded(-std::sin(v.value)), -y}; }};
  return apply(kRule, x);
}

Scalar tan(const Scalar& x) {
  if (x.is_complex()) return -times_i(tanh(times_i(x)));
  static constexpr Primitive kRule{[](double v) { return std::tan(v); },
                                   [](double v) { return std::abs(std::cos(v)); },
                                   [](Ball, Ball y) {
                                     const Ball slope = 1.0 + y * y;
                                     return Slopes{slope, 2.0 * y * slope};
                                   }};
  return apply(kRule, x);
}

Scalar asin(const Scalar& x) {
  if (x.is_complex()) return -times_i(asinh(times_i(x)));
  static constexpr Primitive kRule{[](double v) { return std::asin(v); }, inside_unit,
                                   [](Ball v, Ball) {
                                     const Ball slope = reciprocal(sqrt(1.0 - v * v));
                                     return Slopes{slope, v * slope * slope * slope};
                                   }};
  return apply(kRule, x);
}

Scalar atan(const Scalar& x) {
  if (x.is_complex()) return -times_i(atanh(times_i(x)));
  static constexpr Primitive kRule{[](double v) { return std::atan(v); }, from_imaginary_unit,
                                   [](Ball v, Ball) {
                                     const Ball slope = reciprocal(1.0 + v * v);
                                     return Slopes{slope, -2.0 * v * slope * slope};
                                   }};
  return apply(kRule, x);
}

Scalar atan2(const Scalar& y, const Scalar& x) {
  // Both forms are the same function, so choosing the better-conditioned one is no kink.
  if (std::abs(y.value()) > std::abs(x.value())) {
    return std::copysign(pi / 2, y.value()) - atan(x / y);
  }
  if (x.value() >= 0) return atan(y / x);
  // On the cut the sign of a zero decides, and engines need not agree on that sign.
  if (compare(y, 0.0) == 0) ++Tape::current().hazards().jumps;
  return atan(y / x) + std::copysign(pi, y.value());
}

Scalar sinh(const Scalar& x) {
  if (x.is_complex()) return of_complex::sinh(x);
  static constexpr Primitive kRule{
      [](double v) { return std::sinh(v); }, unit_reach,
      [](Ball v, Ball y) { return Slopes{rounded(std::cosh(v.value)), y}; }};
  return apply(kRule, x);
}

Scalar cosh(const Scalar& x) {
  if (x.is_complex()) return of_complex::cosh(x);
  static constexpr Primitive kRule{
      [](double v) { return std::cosh(v); }, unit_reach,
      [](Ball v, Ball y) { return Slopes{rounded(std::sinh(v.value)), y}; }};
  return apply(kRule, x);
}

Scalar tanh(const Scalar& x) {
  if (x.is_complex()) return of_complex::tanh(x);
  static constexpr Primitive kRule{
      [](double v) { return std::tanh(v); }, unit_reach,
      [](Ball v, Ball y) {
        const Ball slope(4 * logistic(2 * v.value) * logistic(-2 * v.value), (1.0 - y * y).error);
        return Slopes{slope, -2.0 * y * slope};
      },
      /*has_allowance=*/true};
  return apply(kRule, x);
}

Scalar asinh(const Scalar& x) {
  if (x.is_complex()) return of_complex::asinh(x);
  static constexpr Primitive kRule{[](double v) { return std::asinh(v); }, from_imaginary_unit,
                                   [](Ball v, Ball) {
                                     const Ball slope = reciprocal(sqrt(v * v + 1.0));
                                     return Slopes{slope, -v * slope * slope * slope};
                                   }};
  return apply(kRule, x);
}

Scalar acosh(const Scalar& x) {
  if (x.is_complex()) return of_complex::acosh(x);
  static constexpr Primitive kRule{[](double v) { return std::acosh(v); },
                                   [](double v) { return v - 1; },
                                   [](Ball v, Ball) {
                                     const Ball slope = reciprocal(sqrt(v * v - 1.0));
                                     return Slopes{slope, -v * slope * slope * slope};
                                   }};
  return apply(kRule, x);
}

Scalar atanh(const Scalar& x) {
  if (x.is_complex()) return of_complex::atanh(x);
  static constexpr Primitive kRule{[](double v) { return std::atanh(v); }, inside_unit,
                                   [](Ball v, Ball) {
                                     const Ball slope = reciprocal(1.0 - v * v);
                                     return Slopes{slope, 2.0 * v * slope * slope};
                                   }};
  return apply(kRule, x);
}

Scalar erf(const Scalar& x) {
  static constexpr Primitive kRule{[](double v) { return std::erf(v); }, gaussian_reach,
                                   [](Ball v, Ball) { return erf_slopes(v, 1); }};
  return apply(kRule, x);
}

Scalar erfc(const Scalar& x) {
  static constexpr Primitive kRule{[](double v) { return std::erfc(v); }, gaussian_reach,
                                   [](Ball v, Ball) { return erf_slopes(v, -1); }};
  return apply(kRule, x);
}

Scalar sinc(const Scalar& x) {
  if (x.is_complex()) return sin(pi * x) / (pi * x);
  static constexpr Primitive kRule{[](double v) { return sinc_derivative(pi * v, 0); },
                                   [](double) { return 1 / pi; }, sinc_slopes,
                                   /*has_allowance=*/true};
  // Rounding pi * x moves the point, which matters next to the zeros.
  return apply(kRule, x * 1.0);
}

Scalar sigmoid(const Scalar& x) {
  if (x.is_complex()) return 0.5 + 0.5 * tanh(0.5 * x);
  static constexpr Primitive kRule{logistic, unit_reach,
                                   [](Ball v, Ball y) {
                                     const Ball slope(y.value * logistic(-v.value),
                                                      (y * (1.0 - y)).error);
                                     return Slopes{slope, slope * (1.0 - 2.0 * y)};
                                   },
                                   /*has_allowance=*/true};
  return apply(kRule, x);
}

Scalar softplus(const Scalar& x) {
  // One usual form of the slope is 1 - sigmoid(-x), so its error is absolute.
  static constexpr Primitive kRule{
      [](double v) { return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v))); }, unit_reach,
      [](Ball v, Ball) {
        const double slope = logistic(v.value);
        return Slopes{{slope, 2 * step_error()}, {slope * logistic(-v.value), 2 * step_error()}};
      },
      /*has_allowance=*/true};
  return apply(kRule, x);
}

Scalar abs(const Scalar& x) {
  if (x.is_complex()) return of_complex::abs(x);
  return join(x, 0, [](const Scalar& v) { return -v; }, std::identity());
}

Scalar pow(const Scalar& base, const Scalar& exponent) {
  Hazards& hazards = Tape::current().hazards();
  const double power = exponent.value();
  const Scalar twist = imaginary_part(exponent);
  if (exponent.is_exact_constant() && power == std::trunc(power) && std::abs(power) < 0x1p53 &&
      twist.is_exact_constant() && twist.value() == 0) {
    // The slope in a tracked exponent is the logarithm of the base.
    if (exponent.tracked && !(base.value() > base.number.error)) ++hazards.non_finite;
    const Scalar result = integer_power(base, static_cast<int64_t>(power));
    return base.is_complex() ? of_complex::as_power(result, base, power) : result;
  }
  const Scalar result = exp(exponent * log(base));
  if (magnitude(result) < Rounding::current().smallest && base.value() != 0) ++hazards.underflows;
  return result;
}

double exp_shift(Scalars terms) {
  double shift = -INFINITY;
  for (const Scalar& term : terms) {
    if (std::isfinite(term.value())) shift = std::max(shift, term.value());
  }
  return std::isfinite(shift) ? shift : 0;
}

Scalar log_sum_exp(Scalars terms) {
  const double shift = exp_shift(terms);
  std::vector<Scalar> powers;
  powers.reserve(terms.size());
  for (const Scalar& term : terms) powers.push_back(exp(term - shift));
  return log(sum(powers)) + shift;
}

Scalar mean(Scalars terms) { return sum(terms) / static_cast<double>(terms.size()); }

Scalar noise_in(const Scalar& x, double first, double second) {
  static constexpr Primitive kZero{[](double) { return 0.0; },
                                   [](double) -> double { return INFINITY; },
                                   [](Ball, Ball) { return Slopes(); }};
  if (x.is_complex()) {
    const Scalar noise = noise_in(real_part(x) + imaginary_part(x), first, second);
    return make_complex(noise, noise);
  }
  if (!x.varies()) return 0.0;
  const Jet jet{.slopes = {{0, step_error() * first}, {0, step_error() * second}},
                .primitive = &kZero,
                .is_noise = true};
  return {0.0, Tape::current().apply(x.node, jet), true};
}

Scalar stored_as(DType dtype, const Scalar& x) {
  if (real_type(dtype) == DType::kF64) return x;
  if (x.is_complex())
    return each_part(x, [&](const Scalar& part) { return stored_as(dtype, part); });
  if (x.is_exact_constant() && round_to(dtype, x.value()) == x.value()) return x;
  const Rounding rounding(dtype);
  return std::isinf(x.value()) ? x : x * 1.0;
}

Scalar accumulated(Scalars terms) {
  const DType dtype = Rounding::current().dtype;
  if (dtype == DType::kF64 || dtype == DType::kF32) return sum(terms);
  const Rounding rounding(DType::kF32);
  return stored_as(dtype, sum(terms));
}

Scalar divided_out(const Scalar& x) {
  const double error = x.number.error + (x.is_complex() ? imaginary_part(x).number.error : 0);
  if ((!x.is_complex() && !x.varies()) || (magnitude(x) == 0 && error == 0)) return x;
  // Differentiating `product / x` once more leaves two terms of size 1/x that should cancel.
  const double clearance = magnitude(x) - error;
  return x + noise_in(x, x.is_complex() ? 1 : 0, clearance > 0 ? 2 / clearance : INFINITY);
}

}  // namespace gradfuzz
