#pragma once

#include <algorithm>
#include <vector>

#include "generators/program/dice.h"
#include "generators/program/policy.h"

namespace gradfuzz {

/// What one case may contain. Each case enables only some ops and features, so that those meet
/// each other often.
struct Plan {
  /// `outline` decides the mode, the length and the features, and `dice` the rest.
  Plan(const Policy& policy, Dice& outline, Dice& dice, std::optional<Focus> wanted = {});
  /// For ops side by side, and for each of them.
  static Plan of_parts(const Policy& policy, Dice& outline, Dice& dice);

  /// Whether the engine has this in the plan's mode. Glue is held to that too.
  bool allows(const Op& op, DType type) const {
    return policy_.ops[op.index].modes.has(mode, type);
  }
  bool allows(Construct construct) const {
    return policy_.constructs.at(static_cast<size_t>(construct)).has(mode, dtype);
  }

  bool allows_scalar_axes() const { return policy_.scalar_axes; }
  bool allows_promotion() const { return policy_.promotion; }
  /// What an engine draws will differ from what the builder did.
  bool trusts_values() const {
    return policy_.trusts_values &&
           std::ranges::none_of(ops, [](const Op* op) { return op->is(kDraws); });
  }
  bool has_complex() const { return is_complex(dtype) || is_complex(other_dtype); }

  /// The type for a new value.
  DType draw_type(Dice& dice) const { return casts() && dice.chance(0.35) ? other_dtype : dtype; }
  bool casts() const { return other_dtype != dtype; }

  Mode mode = Mode::kReverse;
  DType dtype = DType::kF64;
  DType other_dtype = DType::kF64;
  /// The type of its autocast regions.
  DType autocast = kAutocastOff;
  std::optional<Focus> focus;
  const Ancestor* ancestor = nullptr;
  bool apart = false;
  bool chain = false;
  bool ends_in_loss = false;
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

  /// Lets an op that is applied to inputs go as far as the types allow.
  void allow_extremes() { largest = std::min(1e60, range_); }

 private:
  explicit Plan(const Policy& policy)
      : constants(policy.constants), risky_write(policy.risky_write), policy_(policy) {}

  void draw_mode_and_type(Dice& outline);
  void draw_outline(Dice& outline);
  void draw_focused_outline(Dice& outline);
  void draw_details(Dice& dice);

  const Policy& policy_;
  bool shallow_ = false;
  double range_ = 0;
};

}  // namespace gradfuzz
