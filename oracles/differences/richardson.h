#pragma once

#include <array>
#include <cmath>
#include <cstddef>

namespace gradfuzz {

struct Extrapolation {
  double limit = 0;
  /// How far apart the last two estimates were, and how far the limit is from the better one.
  double spread = 0;
  double correction = 0;
};

/// Richardson extrapolation to a step of zero. Each term has half the step of the one before, and
/// errs by a series in every second power of it. That of a central difference begins with the
/// square.
template <size_t kCount>
Extrapolation extrapolate(std::array<double, kCount> terms, int first_power = 2) {
  Extrapolation result;
  for (size_t round = 0; round + 1 < kCount; ++round) {
    const double gain = std::ldexp(1.0, first_power + 2 * static_cast<int>(round)) - 1;
    result.spread = std::abs(terms[1] - terms[0]);
    result.correction = result.spread / gain;
    for (size_t i = 0; i + round + 1 < kCount; ++i)
      terms[i] = terms[i + 1] + (terms[i + 1] - terms[i]) / gain;
  }
  result.limit = terms[0];
  return result;
}

}  // namespace gradfuzz
