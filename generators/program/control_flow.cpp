#include "generators/program/operands.h"
#include "generators/program/statements.h"
#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

using Kind = Statement::Kind;

constexpr Want kSomething{.non_empty = true};

ValueId condition_on(Builder& b, ValueId value) {
  return comparison_of(b, b.shape(value).empty() ? value : b.glue("sum", {value}));
}

/// Folds the open block's loose ends into a value with the shape of `base`.
ValueId gather_into(Builder& b, ValueId base) {
  const Shape shape = b.shape(base);
  const ValueIds ends = b.loose_ends();
  const DType dtype = b.run().value(base).dtype;
  if (ends.size() == 1 && b.shape(ends[0]) == shape && b.dice.chance(0.6))
    return b.cast(ends[0], dtype);
  for (ValueId end : ends) {
    if (!broadcasts_to(b.shape(end), shape)) end = b.glue("sum", {end});
    base = b.glue(b.dice.one_of({"add", "add", "mul"}), {base, end});
  }
  return b.cast(base, dtype);
}

void add_branch(Builder& b, int64_t count) {
  Statement branch{.kind = Kind::kIf, .operands = {condition_on(b, real_value(b, kSomething))}};
  const ValueId like = real_value(b, {});
  branch.results = {b.fresh('v')};
  for (int side = 0; side < 2; ++side) {
    branch.blocks.push_back(b.block(branch, [&](const Block&) -> ValueIds {
      if (b.dice.chance(0.12)) return {shaped_value(b, b.shape(like), Domain::kAny)};
      add_statements(b, count);
      return {gather_into(b, like)};
    }));
  }
  b.add(std::move(branch));
}

/// `a[i]`, of a value that is long enough or of a new input, as in a loop over time steps.
void take_row(Builder& b, const Statement& loop, const Block& body) {
  const auto has_rows = [&](ValueId id) {
    const Shape shape = b.shape(id);
    return b.is_floating(id) && !shape.empty() && shape[0] >= std::max<int64_t>(loop.trips, 1) &&
           b.is_inside(id, Domain::kAny);
  };
  std::optional<ValueId> rows = b.dice.chance(0.6) ? pick(b, has_rows) : std::nullopt;
  if (!rows) {
    Shape shape = b.shape(body.parameters[1]);
    shape.insert(shape.begin(), std::max<int64_t>(loop.trips, 1));
    rows = new_input(b, shape, Domain::kAny);
  }
  b.glue("select_at", {*rows, body.parameters[0]});
}

ValueIds fill_loop(Builder& b, const Statement& loop, const Block& body, int64_t count) {
  if (b.dice.chance(0.4)) take_row(b, loop, body);
  add_statements(b, count);
  ValueIds yields{gather_into(b, body.parameters[1])};
  // Keeps what is fed back from growing with every trip.
  if (b.dice.chance(0.3)) yields[0] = b.glue("sin", {yields[0]});
  // A second carried value lags one trip behind the first, or sums it up.
  if (loop.results.size() > 1) {
    yields.push_back(b.dice.chance(0.5) ? body.parameters[1]
                                        : b.glue("add", {body.parameters[2], yields[0]}));
  }
  if (loop.kind == Kind::kWhile) yields.insert(yields.begin(), condition_on(b, yields[0]));
  return yields;
}

void add_loop(Builder& b, Kind kind, int64_t count) {
  Statement loop{.kind = kind, .trips = b.dice.one_of({0, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 5})};
  loop.checkpointed = kind == Kind::kFor && b.plan.checkpoints && b.dice.chance(0.85);
  // One trip is a plain checkpointed region.
  if (loop.checkpointed && b.dice.chance(0.4)) loop.trips = 1;
  if (b.plan.focus) loop.trips = std::max<int64_t>(loop.trips, 2);
  if (b.depth() > 0) loop.trips = std::min<int64_t>(loop.trips, 2);
  ValueId initial = real_value(b, {.max_rank = 3});
  const Shape shape = b.shape(initial);
  if (kind == Kind::kWhile) {
    const ValueId condition = condition_on(b, initial);
    const bool enters = b.run().array(condition).data[0] != 0 || b.dice.chance(0.1);
    loop.operands.push_back(enters ? condition : b.glue("logical_not", {condition}));
  }
  // An accumulator starts with no gradient, and gains one from what the body closes over.
  if (b.dice.chance(0.3)) initial = b.input(Array::filled(DType::kF64, shape, 0), false);
  loop.operands.push_back(initial);
  if (b.dice.chance(0.2)) loop.operands.push_back(shaped_value(b, shape, Domain::kAny));
  while (loop.results.size() + loop.conditions() < loop.operands.size())
    loop.results.push_back(b.fresh('v'));
  loop.blocks.push_back(
      b.block(loop, [&](const Block& body) { return fill_loop(b, loop, body, count); }));
  b.add(std::move(loop));
}

}  // namespace

void add_control_flow(Builder& b, int64_t count) {
  using enum Construct;
  Construct drawn = b.dice.one_of({kIf, kIf, kFor, kFor, kWhile});
  if ((b.plan.checkpoints && b.depth() == 0) || b.plan.focus) drawn = kFor;
  if (!b.plan.allows(drawn)) reject("the engine lacks it");
  drawn == kIf ? add_branch(b, count)
               : add_loop(b, drawn == kFor ? Kind::kFor : Kind::kWhile, count);
}

}  // namespace gradfuzz
