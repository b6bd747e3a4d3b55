#pragma once

#include "ops/scalar/ball.h"

namespace gradfuzz {

/// A tangent or an adjoint: a sum, over paths through the tape, of products of local derivatives.
/// An engine may multiply and add those in any order, so what cancels here need not cancel there.
/// Errors therefore follow the sum of the paths' magnitudes, and not the sum itself.
struct Flow {
  double value = 0;
  double error = 0;
  double magnitude = 0;

  Flow() = default;
  Flow(Ball start)
      : value(start.value), error(start.error), magnitude(std::abs(start.value) + start.error) {}
  Flow(double sum, double radius, double total) : value(sum), error(radius), magnitude(total) {}

  bool is_exact_zero() const { return magnitude == 0 && error == 0; }
  Ball ball() const { return {value, error}; }

  Flow& operator+=(const Flow& other) {
    value += other.value;
    magnitude += other.magnitude;
    error += other.error + step_error() * magnitude;
    return *this;
  }
};

inline Flow operator-(const Flow& a) { return {-a.value, a.error, a.magnitude}; }

/// An exact zero annuls even an infinity: such a path does not exist.
inline Flow operator*(const Flow& a, const Flow& b) {
  if (a.is_exact_zero() || b.is_exact_zero()) return {};
  const double magnitude = a.magnitude * b.magnitude;
  const double error = a.magnitude * b.error + b.magnitude * a.error + step_error() * magnitude;
  return {a.value * b.value, error < DBL_MIN ? DBL_MIN : error, magnitude};
}

}  // namespace gradfuzz
