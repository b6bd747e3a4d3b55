#include "generators/large/large.h"

#include <algorithm>

#include "generators/large/blocks.h"
#include "generators/large/lengthen.h"
#include "generators/large/recipes.h"
#include "generators/large/sizes.h"
#include "generators/program/cases.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/rewrites.h"
#include "ops/rewrites/types.h"
#include "ops/table/plugin_ops.h"

namespace gradfuzz {
namespace {

constexpr uint64_t kTries = 24;
constexpr double kBlocks = 0.15;
constexpr int64_t kLeastForBlocks = 8192;
constexpr double kThreaded = 0.3;
/// Float16 ends at 65,504, which a sum of more terms passes before it can be scaled.
constexpr int64_t kMostInDeepFloat16 = 1 << 15;

/// Of the small cases that are lengthened. Their few values must stand for all of a domain.
Policy policy_of_small(Policy policy) {
  policy.special_values = policy.kink_if_alone = policy.empty_axis = policy.long_axis = 0;
  policy.risky_write = 0;
  policy.ancestors = nullptr;
  policy.coverage = nullptr;
  policy.trusts_values = false;
  policy.shallow = 0.55;
  policy.most_statements = 8;
  // The reference for a large case is PyTorch, which lacks an op that was added in C++.
  for (const Op& op : op_table()) {
    const PluginOp* plugin = plugin_of(op);
    if (plugin != nullptr ? !plugin->why_not_large.empty() : op.is(kAdded | kSelects))
      policy.ops[op.index].weight = 0;
  }
  return policy;
}

std::optional<Case> try_once(const Policy& policy, int64_t budget, rc::Random random) {
  Dice dice(random.split());
  if (!policy.ops_are_chosen && !policy.statements && dice.chance(kBlocks))
    return draw_block(policy, std::max(budget, kLeastForBlocks), dice);
  const Sketching sketching;
  Case small = without_updates(cases(policy)(random).value());
  if (statement_count(small) > 1 && types_of(small).contains(DType::kF16))
    budget = std::min(budget, kMostInDeepFloat16);
  return lengthened(std::move(small), budget, policy, dice);
}

}  // namespace

std::optional<Case> draw_large_case(const Policy& policy, uint64_t seed, uint64_t index) {
  Policy small = policy_of_small(policy);
  if (std::ranges::count(small.ops, 0.0, &OpPolicy::weight) == std::ssize(small.ops))
    return std::nullopt;
  Dice dice(rc::Random(rc::Random::Key{seed, index, 3, 0}));
  const int64_t budget = draw_budget(policy.most_large_elements, dice);
  // There is room for only a few tensors of such a size.
  if (budget > 2 * kLongestAxis) small.shallow = 1;
  for (uint64_t tries = 1; tries <= kTries; ++tries) {
    std::optional<Case> c =
        try_once(small, budget, rc::Random(rc::Random::Key{seed, index, 3, tries}));
    if (!c || !c->is_large()) continue;
    remove_unused(*c);
    reseed(*c, dice);
    if (policy.threads && dice.chance(kThreaded)) c->threads = dice.one_of({2, 2, 3, 4, 7});
    try {
      const Trace validation(*c);
      return renamed(*c);
    } catch (const InvalidCase&) {
      continue;  // Its scales have taken it past a limit.
    }
  }
  return std::nullopt;
}

}  // namespace gradfuzz
