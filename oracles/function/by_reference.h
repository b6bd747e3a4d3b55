#pragma once

#include "oracles/function/map.h"

namespace gradfuzz::black_box {

/// Two ways to compute the same tensors from a point and a cotangent, of which one is trusted.
struct Comparison {
  using Run = std::function<std::optional<Vector>(const Vector& x, const Vector& u)>;

  Run given;
  Run right;
  /// The trusted way in the user's own type, which shows what honest rounding does. May be empty.
  Run plain;
  /// Where the point and the results have their tensors.
  Map* map = nullptr;
  bool of_values = false;
  Lenience lenience;
  /// Set if `right` is only the function itself in a wider type, with its values at the site. Then
  /// nothing shows the rounding of its inner steps, so only a steady error is blamed.
  Map* wide = nullptr;
  Vector wide_values;
};

/// Holds each element of `given` to that of `right`, which are the results at the site. There is a
/// tally for each tensor, up to the first that is wrong. Its evidence has no grounds yet.
std::vector<Tally> judge_by_reference(const Comparison& comparison, const Site& site,
                                      const Vector& given, const Vector& right, Random& random);

/// The same evidence for one element of the Jacobian, if the error still shows there.
Evidence in_one_output(const Comparison& comparison, Evidence evidence);

}  // namespace gradfuzz::black_box
