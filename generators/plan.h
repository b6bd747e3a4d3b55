#pragma once

#include <vector>

#include "generators/dice.h"
#include "generators/policy.h"

namespace gradfuzz {

/// What one case may contain. Each case enables only some ops and features, so that those meet
/// each other often.
struct Plan {
  Plan(const Policy& policy, Dice& dice);

  /// Whether the engine has this in the plan's mode. Glue is held to that too.
  bool allows(const Op& op) const { return (policy_.ops[op.index].modes & bit(mode)) != 0; }
  bool allows(Construct construct) const {
    return (policy_.constructs.at(static_cast<size_t>(construct)) & bit(mode)) != 0;
  }

  bool allows_scalar_axes() const { return policy_.scalar_axes; }

  Mode mode = Mode::kReverse;
  int64_t statements = 1;
  /// `ops` is empty only if the policy leaves nothing to draw.
  std::vector<const Op*> ops;
  std::vector<const Op*> in_place_ops;
  /// Axis lengths come from these few, so that shapes often fit each other.
  Ints sizes;

  bool control_flow = false;
  bool checkpoints = false;
  bool mutation = false;
  bool unused_input = false;
  bool intermediates = false;
  bool special_values = false;
  bool extreme_values = false;
  bool kinks = false;
  bool empty_axis = false;
  bool layouts = false;
  double constants = 0;
  double risky_write = 0;

  int64_t most_elements = 48;
  /// Bounds every value and local derivative, so that deep programs stay well-conditioned.
  double largest = 1e8;

  static constexpr double kLargestIfAlone = 1e60;

 private:
  const Policy& policy_;
};

}  // namespace gradfuzz
