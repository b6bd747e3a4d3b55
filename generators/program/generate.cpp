#include "generators/program/generate.h"

#include <rapidcheck/shrinkable/Create.h>

#include <algorithm>

#include "generators/large/large.h"
#include "generators/program/cases.h"
#include "generators/program/ending.h"
#include "generators/program/side_by_side.h"
#include "generators/program/statements.h"
#include "generators/program/styles.h"
#include "generators/program/transforms.h"
#include "generators/search/candidates.h"
#include "generators/search/mutants.h"
#include "generators/search/points.h"
#include "generators/values/layouts.h"
#include "ops/ir/features.h"

namespace gradfuzz {
namespace {

/// So that short campaigns on other seeds begin with other ops and contexts.
constexpr uint64_t kFocusStride = 389;
constexpr int kFocusedPlans = 4;
constexpr double kRandomInCheckpoint = 0.4;

Case draw_case(const Policy& policy, Dice outline, Dice dice) {
  const Plan plan(policy, outline, dice);
  Builder b(plan, dice);
  if (plan.ancestor != nullptr) add_mutant(b, *plan.ancestor);
  if (!plan.ops.empty()) add_statements(b, plan.statements);
  return finished(b);
}

/// Nothing, if the policy lacks that pair of an op and a context, or it cannot be built.
std::optional<Case> focused_case(const Policy& policy, uint64_t turn, Dice& dice) {
  const uint64_t ops = policy.ops.size();
  const Focus focus{&op_table()[turn % ops], static_cast<Context>(turn / ops % kContextCount)};
  const bool writes = focus.context == Context::kInPlace;
  const OpPolicy& op = policy.ops[focus.op->index];
  if (op.weight == 0 || op.modes.in_any(policy.dtypes) == 0 ||
      (focus.op->is(kDraws | kSparse) && focus.context != Context::kOwnOperand) ||
      (writes && op.in_place_modes.in_any(policy.dtypes) == 0) ||
      ((writes || focus.context == Context::kOnWrittenBase) && policy.mutation == 0) ||
      (focus.context == Context::kInLoop && policy.control_flow_if_deep == 0) ||
      (focus.context == Context::kOwnOperand && focus.op->operands.size() == 1 &&
       !focus.op->is(kVariadic)))
    return std::nullopt;
  for (int tries = 0; tries < kFocusedPlans; ++tries) {
    const Plan plan(policy, dice, dice, focus);
    Builder b(plan, dice);
    if (!add_focused(b)) continue;
    // The queries may have left the op out.
    Case c = finished(b);
    if (std::ranges::count(points_of(c), focus.op, &Point::op) > 0 || tries + 1 == kFocusedPlans)
      return c;
  }
  return std::nullopt;
}

/// The candidates share an outline, as novelty alone would always choose the longest program.
Case most_novel_case(const Policy& policy, rc::Random random) {
  const Dice outline(random.split());
  return most_novel(policy, [&] { return draw_case(policy, outline, Dice(random.split())); });
}

}  // namespace

rc::Gen<Case> cases(const Policy& policy) {
  // Not gen::exec, whose static state would keep jobs from being threads.
  return [&policy](const rc::Random& random, int) {
    return rc::shrinkable::lambda([&policy, random] { return most_novel_case(policy, random); });
  };
}

Case generate(const Policy& policy, uint64_t seed, uint64_t index) {
  Dice dice(rc::Random(rc::Random::Key{seed, index, 2, 0}));
  const auto is_turn = [&](uint64_t every) {
    return every > 0 && !policy.statements && (index + 1) % every == 0;
  };
  std::optional<Case> c;
  if (policy.wants_small && is_turn(policy.side_by_side_every))
    c = side_by_side(policy, seed, index / policy.side_by_side_every);
  if (!c && dice.chance(policy.large)) c = draw_large_case(policy, seed, index);
  if (!c && is_turn(policy.focus_every))
    c = focused_case(policy, index / policy.focus_every + seed * kFocusStride, dice);
  if (!c) c = cases(policy)(rc::Random(rc::Random::Key{seed, index, 0, 0})).value();
  if (policy.vmap > 0 && dice.chance(policy.vmap)) {
    if (std::optional<Case> mapped = with_vmap(*c, policy, dice)) c = std::move(mapped);
  }
  if (has_op_that(*c, kDraws) && dice.chance(kRandomInCheckpoint))
    checkpoint_random_calls(*c, policy);
  if (policy.all_layouts) vary_layouts(*c, dice);
  if (!policy.styles.empty()) add_styles(*c, policy.styles, dice);
  return std::move(*c);
}

}  // namespace gradfuzz
