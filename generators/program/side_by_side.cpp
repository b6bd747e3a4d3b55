#include "generators/program/side_by_side.h"

#include <algorithm>
#include <array>

#include "generators/program/ending.h"
#include "generators/program/statements.h"
#include "generators/search/candidates.h"
#include "generators/values/layouts.h"

namespace gradfuzz {
namespace {

constexpr uint64_t kParts = 8;
/// After a round of all ops comes one of those with at least so many attributes, and so on. New
/// values cost no compilation, so an op with no attribute has little left to show.
constexpr std::array<size_t, 2> kAttributesForRound = {1, 4};

std::vector<const Op*> ops_of_turn(const Policy& policy, uint64_t seed, uint64_t turn) {
  std::vector<const Op*> all;
  for (const Op& op : op_table()) {
    const OpPolicy& entry = policy.ops[op.index];
    if (entry.weight > 0 && entry.modes.in_any(policy.dtypes) != 0) all.push_back(&op);
  }
  if (all.empty()) return all;
  Dice dice(rc::Random(rc::Random::Key{seed, 0, 4, 0}));
  for (int64_t i = 1; i < std::ssize(all); ++i) std::swap(all[i], all[dice.integer(0, i)]);
  std::vector<const Op*> rounds = all;
  for (const size_t least : kAttributesForRound) {
    std::ranges::copy_if(all, std::back_inserter(rounds),
                         [&](const Op* op) { return op->attributes.size() >= least; });
  }
  std::vector<const Op*> ops;
  for (uint64_t i = 0; i < kParts; ++i) ops.push_back(rounds[(turn * kParts + i) % rounds.size()]);
  return ops;
}

Case draw_part(const Policy& policy, const Op& op, Dice outline, Dice dice) {
  Plan plan = Plan::of_parts(policy, outline, dice);
  plan.ops = {&op};
  plan.ends_in_loss = plan.unused_input = false;
  Builder b(plan, dice);
  add_statements(b, 1);
  Case part = finished(b);
  if (policy.all_layouts) vary_layouts(part, dice);
  return part;
}

Case most_novel_part(const Policy& policy, const Op& op, const Dice& outline, rc::Random random) {
  return most_novel(
      policy, [&] { return draw_part(policy, op, outline, Dice(random.split())); },
      novelty_of_part);
}

}  // namespace

std::optional<Case> side_by_side(const Policy& policy, uint64_t seed, uint64_t turn) {
  rc::Random random(rc::Random::Key{seed, turn, 4, 1});
  const Dice outline(random.split());
  Dice own_outline = outline;
  Dice dice(random.split());
  const Plan plan = Plan::of_parts(policy, own_outline, dice);
  Builder b(plan, dice);
  for (const Op* op : ops_of_turn(policy, seed, turn)) {
    const Case part = most_novel_part(policy, *op, outline, random.split());
    if (part.statements.empty()) continue;
    b.attempt([&] { add_program(b, part, [&](const Input& input) { return b.input(input); }); });
  }
  return b.statement_count() > 0 ? std::optional(finished(b)) : std::nullopt;
}

}  // namespace gradfuzz
