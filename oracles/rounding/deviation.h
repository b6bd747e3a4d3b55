#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ops/scalar/ball.h"

/// How numbers are held to right answers, each of which has its own bound.
namespace gradfuzz {

/// Whether `value` is what `right` could have come out as. NaN never is.
bool agrees(double value, Ball right);

/// Whether its bound is too small to be worth showing.
inline bool is_sharp(Ball right) {
  return right.error <= 1e-6 * std::max(1.0, std::abs(right.value));
}

/// The element that lies farthest outside its bound, if any does. Elements with no finite bound
/// are passed over, and so are values that are not finite if `finite_only` is set.
std::optional<size_t> worst_element(const std::vector<double>& values,
                                    const std::vector<Ball>& right, bool finite_only);

/// Of the element whose error is the largest share of its bound.
struct Deviation {
  double error = 0;
  double bound = 0;
  /// The error is past the wider bound too, that an alarm must pass.
  bool is_wrong = false;

  double share() const { return error == 0 ? 0 : error / bound; }
};

/// `widest` has the bounds that an alarm must pass.
Deviation deviation(const std::vector<double>& values, const std::vector<Ball>& right,
                    const std::vector<Ball>& widest);

}  // namespace gradfuzz
