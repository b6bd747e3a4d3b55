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

Case draw_case(const Policy& policy, Dice outline, Dice dice) {
  const Plan plan(policy, outline, dice);
  Builder b(plan, dice);
  if (plan.ancestor != nullptr) add_mutant(b, *plan.ancestor);
  if (!plan.ops.empty()) add_statements(b, plan.statements);
  if (plan.ends_in_loss) add_loss(b);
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
  if (!c) c = cases(policy)(rc::Random(rc::Random::Key{seed, index, 0, 0})).value();
  if (policy.all_layouts) vary_layouts(*c, dice);
  if (!policy.styles.empty()) c->styles = draw_styles(*c, policy.styles, dice);
  return std::move(*c);
}

}  // namespace gradfuzz
