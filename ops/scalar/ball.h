#pragma once

#include <cmath>

#include "ops/scalar/precision.h"

namespace gradfuzz {

/// A number with a bound on how far honest rounding can have moved it. Arithmetic carries the
/// bound along, so a tolerance follows the size of the terms and their conditioning.
struct Ball {
  double value = 0;
  double error = 0;

  constexpr Ball() = default;
  constexpr Ball(double exact) : value(exact) {}
  constexpr Ball(double center, double radius) : value(center), error(radius) {}

  bool is_exact_zero() const { return value == 0 && error == 0; }
  bool is_finite() const { return std::isfinite(value) && std::isfinite(error); }
};

/// An infinity has no neighbours, so it carries no error.
inline Ball ball(double value, double error) { return {value, std::isinf(value) ? 0 : error}; }

/// The result of one step on exact operands. Below the smallest normal number it may be zero.
inline Ball rounded(double value) {
  return ball(value, step_error() * std::abs(value) + Rounding::current().smallest);
}

inline Ball operator-(Ball a) { return {-a.value, a.error}; }

/// The terms set the error, not the sum, so the bound holds for any order of summation.
inline Ball operator+(Ball a, Ball b) {
  return ball(a.value + b.value,
              a.error + b.error + step_error() * (std::abs(a.value) + std::abs(b.value)));
}

inline Ball operator-(Ball a, Ball b) { return a + -b; }

inline Ball operator*(Ball a, Ball b) {
  const double product = a.value * b.value;
  double error = std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error +
                 step_error() * std::abs(product);
  const double smallest = Rounding::current().smallest;
  if (error < smallest && !a.is_exact_zero() && !b.is_exact_zero()) error = smallest;
  return ball(product, error);
}

/// `sum += a * b`, where an exact zero annuls even an infinity.
inline void add_product(Ball& sum, Ball a, Ball b) {
  if (!a.is_exact_zero() && !b.is_exact_zero()) sum = sum + a * b;
}

inline Ball reciprocal(Ball a) {
  const double inverse = 1 / a.value;
  const double clearance = std::abs(a.value) - a.error;
  if (!(clearance > 0)) return ball(inverse, INFINITY);
  return ball(inverse, std::abs(inverse) * (a.error / clearance + step_error()));
}

inline Ball operator/(Ball a, Ball b) { return a * reciprocal(b); }

inline Ball sqrt(Ball a) {
  const double root = std::sqrt(a.value);
  return ball(root, (a.error == 0 ? 0 : a.error / root) + step_error() * root);
}

/// Whether rounding alone could make the two equal, or reverse their order.
inline bool overlap(Ball a, Ball b) {
  return a.value == b.value ||
         !(std::abs(a.value - b.value) > Rounding::current().margin * (a.error + b.error));
}

}  // namespace gradfuzz
