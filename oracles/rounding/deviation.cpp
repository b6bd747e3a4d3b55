#include "oracles/rounding/deviation.h"

#include <tuple>

namespace gradfuzz {

bool agrees(double value, Ball right) {
  return value == right.value || std::abs(value - right.value) <= right.error + DBL_MIN;
}

std::optional<size_t> worst_element(const std::vector<double>& values,
                                    const std::vector<Ball>& right, bool finite_only) {
  std::optional<size_t> worst;
  double worst_excess = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (agrees(values[i], right[i]) || !right[i].is_finite() ||
        (finite_only && !std::isfinite(values[i])))
      continue;
    const double excess =
        std::isnan(values[i]) ? INFINITY : std::abs(values[i] - right[i].value) - right[i].error;
    if (excess <= worst_excess) continue;
    worst = i;
    worst_excess = excess;
  }
  return worst;
}

Deviation deviation(const std::vector<double>& values, const std::vector<Ball>& right,
                    const std::vector<Ball>& widest) {
  const auto rank = [](const Deviation& d) { return std::tuple(d.is_wrong, d.share(), d.bound); };
  Deviation worst;
  for (size_t i = 0; i < right.size(); ++i) {
    if (!right[i].is_finite()) continue;
    const double error = std::isnan(values[i]) ? INFINITY : std::abs(values[i] - right[i].value);
    const Deviation own{error, right[i].error + DBL_MIN, !agrees(values[i], widest[i])};
    if (rank(own) > rank(worst)) worst = own;
  }
  return worst;
}

}  // namespace gradfuzz
