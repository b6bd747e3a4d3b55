#pragma once

#include "ops/scalar/scalar.h"

/// Roundings to a whole number. Each relies on the steps to either side of its operand.
namespace gradfuzz {

inline Scalar level_between(const Scalar& x, double low, double high, double level) {
  compare(x, low);
  compare(x, high);
  return level;
}

inline Scalar rounded_down(const Scalar& x) {
  const double whole = std::floor(x.value());
  return level_between(x, whole, whole + 1, whole);
}

inline Scalar rounded_up(const Scalar& x) {
  const double whole = std::ceil(x.value());
  return level_between(x, whole - 1, whole, whole);
}

/// A half goes to the even side.
inline Scalar rounded_to_nearest(const Scalar& x) {
  const double whole = std::nearbyint(x.value());
  return level_between(x, whole - 0.5, whole + 0.5, whole);
}

/// There is no step at zero.
inline Scalar truncated(const Scalar& x) {
  const double whole = std::trunc(x.value());
  return level_between(x, whole > 0 ? whole : whole - 1, whole < 0 ? whole : whole + 1, whole);
}

}  // namespace gradfuzz
