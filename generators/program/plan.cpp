#include "generators/program/plan.h"

#include <algorithm>

namespace gradfuzz {
namespace {

/// Of its weight, what is left in a chain to an op that a compiler does not fuse.
constexpr double kUnfusedInChain = 0.05;
/// The same, in a complex case, to an op that takes only the real parts.
constexpr double kRealInComplex = 0.1;
/// And under autocast, a factor for each kind of op in the order of Autocast.
constexpr std::array kUnderAutocast = {0.25, 2.0, 8.0, 2.0};

std::vector<double> weights_in(const Policy& policy, const Plan& plan,
                               ModesByType OpPolicy::* supported) {
  std::vector<double> weights;
  weights.reserve(policy.ops.size());
  const size_t order = is_second_order(plan.mode) ? 1 : 0;
  for (const OpPolicy& entry : policy.ops) {
    const Op& op = op_table()[weights.size()];
    const bool takes_parts = is_complex(plan.dtype) && !op.is(kComplex);
    const bool has =
        (entry.*supported).has(plan.mode, takes_parts ? real_type(plan.dtype) : plan.dtype);
    double& weight = weights.emplace_back(has ? entry.weight * entry.need.at(order) : 0);
    if (plan.chain && !op.is(kElementwise | kView | kRearranges | kSums)) weight *= kUnfusedInChain;
    if (takes_parts && !op.is(kGivesComplex)) weight *= kRealInComplex;
    if (plan.autocast != kAutocastOff)
      weight *= kUnderAutocast.at(static_cast<size_t>(op.autocast));
  }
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

Mode draw_mode(const Policy& policy, Modes possible, Dice& dice) {
  std::array<double, kModeCount> weights = policy.mode_weights;
  for (int mode = 0; mode < kModeCount; ++mode) {
    if ((possible & bit(static_cast<Mode>(mode))) == 0) weights.at(mode) = 0;
  }
  return any_positive(weights) ? static_cast<Mode>(dice.weighted(weights)) : Mode::kReverse;
}

}  // namespace

void Plan::draw_mode_and_type(Dice& outline) {
  Modes possible = 0;
  for (const OpPolicy& op : policy_.ops)
    possible |= op.weight > 0 ? op.modes.in_any(policy_.dtypes) : 0;
  mode = draw_mode(policy_, possible, outline);
  dtype = other_dtype = outline.element(policy_.dtypes);
}

void Plan::draw_outline(Dice& outline) {
  const Policy& policy = policy_;
  draw_mode_and_type(outline);
  shallow_ = !policy.statements && outline.chance(policy.shallow);
  if (policy.statements) {
    statements = *policy.statements;
  } else if (shallow_) {
    statements = outline.one_of({1, 1, 1, 2});
    if (policy.ancestors && outline.chance(policy.mutant_if_shallow)) {
      ancestor = &(*policy.ancestors)[outline.integer(0, std::ssize(*policy.ancestors) - 1)];
      statements = outline.one_of({0, 0, 1, 2});
    }
  } else {
    const int64_t longest = outline.integer(3, policy.most_statements);
    statements = outline.integer(3, longest);
    chain = policy.chain_if_deep > 0 && outline.chance(policy.chain_if_deep);
    control_flow = !chain && outline.chance(policy.control_flow_if_deep);
    while (policy.dtypes.size() > 1 && !casts() && outline.chance(policy.casts_if_deep))
      other_dtype = outline.element(policy.dtypes);
  }
  if (dtype == DType::kF32 && !policy.autocast_types.empty() && outline.chance(policy.autocast))
    autocast = outline.element(policy.autocast_types);
  mutation = statements > 0 && outline.chance(policy.mutation);
  unused_input = outline.chance(policy.unused_input);
  ends_in_loss = policy.ends_in_loss > 0 && outline.chance(policy.ends_in_loss);
}

void Plan::draw_focused_outline(Dice& outline) {
  const OpPolicy& op = policy_.ops[focus->op->index];
  dtype = other_dtype = outline.element(policy_.dtypes);
  const ModesByType& modes = focus->context == Context::kInPlace ? op.in_place_modes : op.modes;
  mode = draw_mode(policy_, modes[dtype], outline);
  shallow_ = true;
  constants = 0;
}

Plan::Plan(const Policy& policy, Dice& outline, Dice& dice, std::optional<Focus> wanted)
    : Plan(policy) {
  focus = wanted;
  focus ? draw_focused_outline(outline) : draw_outline(outline);
  draw_details(dice);
}

Plan Plan::of_parts(const Policy& policy, Dice& outline, Dice& dice) {
  Plan plan(policy);
  plan.draw_mode_and_type(outline);
  plan.apart = plan.shallow_ = true;
  plan.unused_input = outline.chance(policy.unused_input);
  plan.ends_in_loss = outline.chance(policy.ends_in_loss);
  plan.draw_details(dice);
  return plan;
}

void Plan::draw_details(Dice& dice) {
  const Policy& policy = policy_;
  const bool each_once = statements <= 2;
  ops = draw_ops(weights_in(policy, *this, &OpPolicy::modes),
                 each_once ? statements : dice.integer(3, 12), dice);
  if (focus) ops = {focus->op};
  if (!casts() && std::ranges::any_of(ops, [](const Op* op) { return op->is(kConverts); }))
    other_dtype = dice.element(policy.dtypes);
  if (mutation) {
    in_place_ops = draw_ops(weights_in(policy, *this, &OpPolicy::in_place_modes), 4, dice);
    mutation = !in_place_ops.empty();
  }
  checkpoints = control_flow && !mutation && allows(Construct::kCheckpoint) &&
                dice.chance(policy.checkpoints_if_control_flow);
  intermediates = dice.chance(policy.intermediates);
  special_values = dice.chance(shallow_ ? 1.5 * policy.special_values : policy.special_values);
  extreme_values = special_values && each_once && dice.chance(2 * policy.extreme_values);
  kinks = !focus && !apart && statements == 1 && !mutation && !is_second_order(mode) &&
          dice.chance(policy.kink_if_alone);
  empty_axis = dice.chance(policy.empty_axis);
  layouts = dice.chance(policy.layouts);
  range_ =
      10 * std::min(precision_of(dtype).near_overflow, precision_of(other_dtype).near_overflow);
  if (autocast != kAutocastOff)
    range_ = std::min(range_, 10 * precision_of(autocast).near_overflow);
  largest = std::min(largest, range_);
  if (statements <= 1) allow_extremes();

  for (int i = 0; i < 3; ++i) sizes.push_back(dice.one_of({1, 2, 2, 2, 3, 3, 3, 4, 5}));
  if (dice.chance(policy.long_axis * (chain ? 6 : (shallow_ ? 2 : 0.5)))) {
    // Just past the widths of vector registers, warps and blocks.
    sizes.front() = dice.one_of({8, 9, 17, 33, 35, 65, 70, 129, 257});
    sizes.push_back(sizes.front());
    most_elements = 600;
  }
  if (!focus) return;
  empty_axis = intermediates = false;
  // One tensor can stand in two places of most ops only if its axes are alike.
  if (focus->context == Context::kOwnOperand) sizes = {dice.integer(2, 3)};
}

}  // namespace gradfuzz
