#include "generators/program/ending.h"

#include <algorithm>

#include "generators/program/queries.h"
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

}  // namespace

Case finished(Builder& b) {
  const Plan& plan = b.plan;
  Dice& dice = b.dice;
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

}  // namespace gradfuzz
