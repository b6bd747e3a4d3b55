#include <algorithm>
#include <boost/math/special_functions/bessel.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/polygamma.hpp>
#include <numbers>

#include "ops/table/families/shorthand.h"

namespace gradfuzz {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;
namespace math = boost::math;
namespace policies = boost::math::policies;

/// A number that is not finite is an answer here, and the tape counts it.
constexpr policies::policy<
    policies::domain_error<policies::ignore_error>, policies::pole_error<policies::ignore_error>,
    policies::overflow_error<policies::ignore_error>,
    policies::evaluation_error<policies::ignore_error>,
    policies::rounding_error<policies::ignore_error>, policies::promote_double<false>>
    kQuiet;

double unit_reach(double) { return 1; }
/// For a function that is like exp(x^2) or exp(-x^2) where x is positive.
double tail_reach(double x) { return 1 / (1 + std::clamp(x, 0.0, 30.0)); }

Ball exp_of(Ball x) {
  Ball power = rounded(std::exp(x.value));
  power.error += power.value * x.error;
  return power;
}

Scalar erfinv(X x) {
  static constexpr Primitive kRule{
      [](double v) -> double { return std::abs(v) < 1 ? math::erf_inv(v, kQuiet) : NAN; },
      [](double v) { return 1 - std::abs(v); },
      [](Ball, Ball y) {
        const Ball slope = 0.5 / inv_sqrtpi * exp_of(y * y);
        return Slopes{slope, 2.0 * y * slope * slope};
      }};
  return apply(kRule, x);
}

Scalar ndtri(X x) {
  static constexpr Primitive kRule{[](double v) -> double {
                                     return v > 0 && v < 1 ? -sqrt2 * math::erfc_inv(2 * v, kQuiet)
                                                           : NAN;
                                   },
                                   [](double v) { return std::min(v, 1 - v); },
                                   [](Ball, Ball y) {
                                     const Ball slope = sqrt2 / inv_sqrtpi * exp_of(0.5 * y * y);
                                     return Slopes{slope, y * slope * slope};
                                   }};
  return apply(kRule, x);
}

double scaled_erfc(double x) {
  const double square = x * x;
  // The last factor puts back what rounding took from the square.
  if (x < 25) return std::exp(square) * std::erfc(x) * (1 + std::fma(x, x, -square));
  double series = 1;
  for (int k = 8; k > 0; --k) series = 1 - series * (k - 0.5) / square;
  return inv_sqrtpi * series / x;
}

Scalar erfcx(X x) {
  static constexpr Primitive kRule{scaled_erfc, [](double v) { return tail_reach(-v); },
                                   [](Ball v, Ball y) {
                                     const Ball slope = 2.0 * (v * y - inv_sqrtpi);
                                     return Slopes{slope, 2.0 * (y + v * slope)};
                                   },
                                   /*has_allowance=*/true};
  return apply(kRule, x);
}

Scalar log_ndtr(X x) {
  static constexpr Primitive kRule{
      [](double v) {
        const double t = v / sqrt2;
        return v < -1 ? std::log(scaled_erfc(-t) / 2) - t * t : std::log1p(-std::erfc(t) / 2);
      },
      tail_reach,
      [](Ball v, Ball y) {
        // The usual slope is a quotient of exponentials, whose exponents cancel far below zero.
        Ball slope = inv_sqrtpi / sqrt2 * exp_of(-(y + 0.5 * v * v));
        if (v.value < 0) slope.value = sqrt2 * inv_sqrtpi / scaled_erfc(-v.value / sqrt2);
        return Slopes{slope, -slope * (slope + v)};
      },
      /*has_allowance=*/true};
  return apply(kRule, x);
}

Scalar ndtr(X x) { return 0.5 * erfc(x * (-1 / sqrt2)); }
/// The usual formula adds erf to 1, so its error is absolute.
Scalar usual_ndtr(X x) { return ndtr(x) + noise_of(0.5); }

double from_pole(double x) { return x > 0 ? x : std::abs(x - std::nearbyint(x)); }

/// A derivative of the logarithm of the gamma function.
Ball log_gamma_derivative(int order, double x) {
  if (!std::isfinite(x) || !(from_pole(x) > 0)) return NAN;
  if (order == 0) return math::lgamma(x, kQuiet);
  Ball result = rounded(math::polygamma(order - 1, x, kQuiet));
  // It is a sum over the poles, whose terms cancel at the roots of an odd order.
  const double nearest = std::tgamma(order) * std::pow(from_pole(x), -order);
  result.error += step_error() * (nearest + (order == 1 ? 2 : 0));
  return result;
}

template <int Order>
Scalar log_gamma(X x) {
  static constexpr Primitive kRule{[](double v) { return log_gamma_derivative(Order, v).value; },
                                   from_pole,
                                   [](Ball v, Ball) {
                                     return Slopes{log_gamma_derivative(Order + 1, v.value),
                                                   log_gamma_derivative(Order + 2, v.value)};
                                   },
                                   /*has_allowance=*/true};
  return apply(kRule, x);
}

/// The logarithm itself is a difference of terms near its roots at 1 and 2.
template <int Order>
Scalar usual_log_gamma(X x) {
  const double error = Order == 0 ? step_error() : log_gamma_derivative(Order, x.value()).error;
  return log_gamma<Order>(x) + Scalar(Ball(0, error));
}

template <Scalar (*First)(X), Scalar (*Second)(X)>
Tensor polygamma(const Call& c) {
  if (c.at_least("n", 1) > 2) reject("n must be 1 or 2");
  return map(c.integer("n") == 1 ? First : Second, c[0]);
}

/// Smooth between the poles too, and the generator drops a draw that is on one.
void draw_off_poles(Draw& d) {
  d.operand({.domain = d.chance(0.6) ? Domain::kPositive : Domain::kNonZero});
}

template <int Order>
Op gamma_op(const char* name) {
  Op op = allowing_each(unary(name, log_gamma<Order>), usual_log_gamma<Order>);
  op.draw = draw_off_poles;
  return op;
}

/// The modified Bessel function of the first kind.
double bessel(int order, double x) {
  if (!(std::abs(x) < 710)) return x * INFINITY;
  const double size = math::cyl_bessel_i(std::abs(order), std::abs(x), kQuiet);
  return x < 0 && order % 2 != 0 ? -size : size;
}

/// The same, times exp(-x).
double scaled_bessel(int order, double x) {
  if (x < 100) return bessel(order, x) * std::exp(-x);
  double series = 1;
  for (int k = 12; k > 0; --k) {
    series = 1 + series * ((k - 0.5) * (k - 0.5) - order * order) / (2 * k * x);
  }
  return series / std::sqrt(2 * pi * x);
}

/// The derivative of each order is the mean of its two neighbours.
Slopes bessel_slopes(double (*f)(int, double), int order, double x, Ball y) {
  const auto neighbours = [&](int apart) {
    return rounded(f(order - apart, x)) + rounded(f(order + apart, x));
  };
  return {0.5 * neighbours(1), 0.25 * neighbours(2) + 0.5 * y};
}

template <int Order>
Scalar bessel_i(X x) {
  static constexpr Primitive kRule{
      [](double v) { return bessel(Order, v); }, unit_reach,
      [](Ball v, Ball y) { return bessel_slopes(bessel, Order, v.value, y); }};
  return apply(kRule, x);
}

template <int Order>
Scalar scaled_bessel_i(X x) {
  static constexpr Primitive kRule{
      [](double v) { return scaled_bessel(Order, v); }, unit_reach,
      [](Ball v, Ball y) {
        const Slopes plain = bessel_slopes(scaled_bessel, Order, v.value, y);
        return Slopes{plain.first - y, plain.second - 2.0 * plain.first + y};
      },
      /*has_allowance=*/true};
  const auto above = [](X v) { return apply(kRule, v); };
  return join(x, 0, [&](X v) { return Order == 0 ? above(-v) : -above(-v); }, above);
}

/// The usual slope of i1 has the term i1(x) / x, whose own slope cancels near 0. As for sinc,
/// that is granted down to 1e-3.
template <Scalar (*Exact)(X)>
Scalar with_quotient(X x) {
  const double size = std::abs(x.value());
  return Exact(x) + (size < 1 ? noise_in(x, 0, 1 / std::max(size, 1e-3)) : 0.0);
}

}  // namespace

std::vector<Op> special_ops() {
  using enum Domain;
  return {
      unary("erfinv", erfinv, kUnit),
      gamma_op<0>("lgamma"),
      gamma_op<1>("digamma"),
      {.name = "polygamma",
       .attributes = {integer("n", 1)},
       .traits = kElementwise,
       .draw =
           [](Draw& d) {
             draw_off_poles(d);
             d.set("n", d.integer(1, 2));
           },
       .forward = polygamma<log_gamma<2>, log_gamma<3>>,
       .allowance = {.formula = polygamma<usual_log_gamma<2>, usual_log_gamma<3>>}},
      unary("i0", bessel_i<0>, kAny, kElementwise),
      unary("i0e", scaled_bessel_i<0>, kAny, kElementwise),
      allowing_each(unary("i1", bessel_i<1>, kAny, kElementwise), with_quotient<bessel_i<1>>),
      allowing_each(unary("i1e", scaled_bessel_i<1>, kAny, kElementwise),
                    with_quotient<scaled_bessel_i<1>>),
      allowing_each(unary("ndtr", ndtr, kAny, kElementwise), usual_ndtr),
      unary("log_ndtr", log_ndtr, kAny, kElementwise),
      unary("ndtri", ndtri, kProbability, kElementwise),
      unary("erfcx", erfcx, kAny, kElementwise),
      unary(
          "entr", [](X x) { return -x * log(x); }, kPositive, kElementwise),
  };
}

}  // namespace gradfuzz
