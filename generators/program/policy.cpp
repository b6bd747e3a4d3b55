#include "generators/program/policy.h"

#include <algorithm>

#include "ops/table/plugin_ops.h"

namespace gradfuzz {

std::string_view name_of(Construct construct) {
  constexpr std::array kNames = {"if", "for", "while", "checkpoint"};
  return kNames.at(static_cast<size_t>(construct));
}

std::vector<Mode> modes_in(Modes modes) {
  std::vector<Mode> found;
  for (int i = 0; i < kModeCount; ++i) {
    if ((modes & bit(static_cast<Mode>(i))) != 0) found.push_back(static_cast<Mode>(i));
  }
  return found;
}

Policy::Policy() {
  for (const Op& op : op_table()) {
    // More operands and attributes mean more corners. Plain ops carry the engine-level bugs.
    const double corners = static_cast<double>(op.operands.size() - 1 + op.attributes.size());
    const double weight = 1 + corners / 3 + (op.is(kStandIn | kDetaches) ? 1.5 : 0);
    // Whoever adds an op wants that one fuzzed: it is drawn as often as a third of the table.
    OpPolicy& entry = ops.emplace_back(op.is(kAdded) ? 150 : weight);
    for (const DType dtype : kFloatingTypes) {
      if (!op.takes(dtype)) continue;
      entry.modes[dtype] = plugin_of(op) != nullptr ? kProbedModes : kAllModes;
      if (op.is(kInPlace) && (op.real_results == 0 || is_real(dtype)))
        entry.in_place_modes[dtype] = entry.modes[dtype];
    }
  }
}

void Policy::want_sizes(bool small, bool large_too) {
  wants_small = small;
  wants_large = large_too;
  large = large_too ? (small ? kLargeShare : 1) : 0;
}

void Policy::restrict_to(const std::vector<const Op*>& kept) {
  for (const Op& op : op_table()) {
    if (std::ranges::count(kept, &op) == 0) ops[op.index].weight = 0;
  }
}

void Policy::restrict_to(Modes kept) {
  for (int mode = 0; mode < kModeCount; ++mode) {
    if ((kept & bit(static_cast<Mode>(mode))) == 0) mode_weights.at(mode) = 0;
  }
}

}  // namespace gradfuzz
