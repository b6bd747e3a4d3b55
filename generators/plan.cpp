#include "generators/plan.h"

#include <algorithm>

namespace gradfuzz {
namespace {

std::vector<double> weights_in(const Policy& policy, Mode mode, Modes OpPolicy::* supported) {
  std::vector<double> weights;
  weights.reserve(policy.ops.size());
  for (const OpPolicy& op : policy.ops)
    weights.push_back((op.*supported & bit(mode)) != 0 ? op.weight : 0);
  return weights;
}

bool any_positive(std::span<const double> weights) {
  return std::ranges::any_of(weights, [](double weight) { return weight > 0; });
}

std::vector<const Op*> draw_ops(const std::vector<double>& weights, int64_t count, Dice& dice) {
  std::vector<const Op*> ops;
  if (!any_positive(weights)) return ops;
  while (std::ssize(ops) < count) ops.push_back(&op_table()[dice.weighted(weights)]);
  return ops;
}

Mode draw_mode(const Policy& policy, Dice& dice) {
  Modes possible = 0;
  for (const OpPolicy& op : policy.ops) possible |= op.weight > 0 ? op.modes : 0;
  std::array<double, kModeCount> weights = policy.mode_weights;
  for (int mode = 0; mode < kModeCount; ++mode) {
    if ((possible & bit(static_cast<Mode>(mode))) == 0) weights.at(mode) = 0;
  }
  return any_positive(weights) ? static_cast<Mode>(dice.weighted(weights)) : Mode::kReverse;
}

}  // namespace

Plan::Plan(const Policy& policy, Dice& dice)
    : mode(draw_mode(policy, dice)),
      constants(policy.constants),
      risky_write(policy.risky_write),
      policy_(policy) {
  const bool shallow = !policy.statements && dice.chance(policy.shallow);
  if (policy.statements) {
    statements = *policy.statements;
  } else if (shallow) {
    statements = dice.one_of({1, 1, 1, 2});
  } else {
    const int64_t longest = dice.integer(3, policy.most_statements);
    statements = dice.integer(3, longest);
    control_flow = dice.chance(policy.control_flow_if_deep);
  }
  ops = draw_ops(weights_in(policy, mode, &OpPolicy::modes),
                 statements <= 2 ? statements : dice.integer(3, 12), dice);
  if (dice.chance(policy.mutation)) {
    in_place_ops = draw_ops(weights_in(policy, mode, &OpPolicy::in_place_modes), 4, dice);
    mutation = !in_place_ops.empty();
  }
  checkpoints = control_flow && !mutation && allows(Construct::kCheckpoint) &&
                dice.chance(policy.checkpoints_if_control_flow);
  unused_input = dice.chance(policy.unused_input);
  intermediates = dice.chance(policy.intermediates);
  special_values = dice.chance(shallow ? 1.5 * policy.special_values : policy.special_values);
  extreme_values = special_values && statements <= 2 && dice.chance(2 * policy.extreme_values);
  kinks =
      statements == 1 && !mutation && !is_second_order(mode) && dice.chance(policy.kink_if_alone);
  empty_axis = dice.chance(policy.empty_axis);
  layouts = dice.chance(policy.layouts);
  if (statements == 1) largest = kLargestIfAlone;

  for (int i = 0; i < 3; ++i) sizes.push_back(dice.one_of({1, 2, 2, 2, 3, 3, 3, 4, 5}));
  if (dice.chance(shallow ? 2 * policy.long_axis : policy.long_axis / 2)) {
    // Just past the widths of vector registers, warps and blocks.
    sizes.front() = dice.one_of({8, 9, 17, 33, 35, 65, 70, 129, 257});
    sizes.push_back(sizes.front());
    most_elements = 600;
  }
}

}  // namespace gradfuzz
