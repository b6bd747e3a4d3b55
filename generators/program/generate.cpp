#include "generators/program/generate.h"

#include <rapidcheck/shrinkable/Create.h>

#include <algorithm>

#include "generators/large/large.h"
#include "generators/program/cases.h"
#include "generators/program/operands.h"
#include "generators/program/queries.h"
#include "generators/program/statements.h"
#include "generators/program/styles.h"
#include "generators/search/coverage.h"
#include "generators/search/mutants.h"
#include "generators/values/layouts.h"
#include "generators/values/values.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

/// So that short campaigns on other seeds begin with other ops and contexts.
constexpr uint64_t kFocusStride = 389;

ValueId add_leaf(Builder& b) {
  const Shape shape = draw_shape({.non_empty = true}, b.plan, b.dice);
  return b.input(draw_values(shape, Domain::kAny, b.plan, b.dice), true);
}

void add_loss(Builder& b) {
  ValueId total = kAbsent;
  for (const ValueId end : b.loose_ends()) {
    ValueId sum = kAbsent;
    const bool is_added = b.attempt([&] {
      const ValueId terms = b.dice.chance(0.2) ? b.glue("mul", {end, end}) : end;
      sum = b.glue(b.dice.one_of({"sum", "sum", "mean"}), {terms});
      if (total != kAbsent) sum = b.glue("add", {total, sum});
    });
    if (is_added) total = sum;
  }
}

Case finished(Builder& b) {
  const Plan& plan = b.plan;
  Dice& dice = b.dice;
  Case& c = b.finish();
  const auto carries_a_derivative = [&](ValueId id) {
    return b.run().is_tracked(id) && !b.run().value(id).cells.empty();
  };
  // A program that is constant or empty keeps an output that is neither, to compare something.
  if (std::ranges::none_of(c.outputs, carries_a_derivative)) c.outputs.push_back(add_leaf(b));
  if (plan.unused_input) {
    add_leaf(b);
    std::swap(c.inputs.back(), c.inputs[dice.integer(0, std::ssize(c.inputs) - 1)]);
  }
  add_queries(b, c);
  return renamed(c);
}

Case draw_case(const Policy& policy, Dice outline, Dice dice) {
  const Plan plan(policy, outline, dice);
  Builder b(plan, dice);
  if (plan.ancestor != nullptr) add_mutant(b, *plan.ancestor);
  if (!plan.ops.empty()) add_statements(b, plan.statements);
  if (plan.ends_in_loss) add_loss(b);
  return finished(b);
}

/// Nothing, if the policy lacks that pair of an op and a context, or it cannot be built.
std::optional<Case> focused_case(const Policy& policy, uint64_t turn, Dice& dice) {
  const uint64_t ops = policy.ops.size();
  const Focus focus{&op_table()[turn % ops], static_cast<Context>(turn / ops % kContextCount)};
  const bool writes = focus.context == Context::kInPlace;
  const OpPolicy& op = policy.ops[focus.op->index];
  if (op.weight == 0 || (writes && op.in_place_modes.in_any(policy.dtypes) == 0) ||
      ((writes || focus.context == Context::kOnWrittenBase) && policy.mutation == 0) ||
      (focus.context == Context::kInLoop && policy.control_flow_if_deep == 0) ||
      (focus.context == Context::kOwnOperand && focus.op->operands.size() == 1 &&
       !focus.op->is(kVariadic)))
    return std::nullopt;
  const Plan plan(policy, dice, dice, focus);
  Builder b(plan, dice);
  return add_focused(b) ? std::optional(finished(b)) : std::nullopt;
}

/// The candidates share an outline, as novelty alone would always choose the longest program.
Case most_novel_case(const Policy& policy, rc::Random random) {
  const Dice outline(random.split());
  Case best = draw_case(policy, outline, Dice(random.split()));
  if (policy.coverage == nullptr || policy.candidates == 1) return best;
  double best_novelty = policy.coverage->novelty(points_of(best));
  for (int tried = 1; tried < policy.candidates; ++tried) {
    Case other = draw_case(policy, outline, Dice(random.split()));
    const double novelty = policy.coverage->novelty(points_of(other));
    if (novelty <= best_novelty) continue;
    best = std::move(other);
    best_novelty = novelty;
  }
  return best;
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
  std::optional<Case> c =
      dice.chance(policy.large) ? draw_large_case(policy, seed, index) : std::nullopt;
  if (!c && policy.focus_every > 0 && !policy.statements && (index + 1) % policy.focus_every == 0)
    c = focused_case(policy, index / policy.focus_every + seed * kFocusStride, dice);
  if (!c) c = cases(policy)(rc::Random(rc::Random::Key{seed, index, 0, 0})).value();
  if (policy.all_layouts) vary_layouts(*c, dice);
  if (!policy.styles.empty()) c->styles = draw_styles(*c, policy.styles, dice);
  return std::move(*c);
}

}  // namespace gradfuzz
