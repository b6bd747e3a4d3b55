#include <algorithm>

#include "generators/large/recipes.h"
#include "generators/program/generate.h"
#include "generators/values/values.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

/// An input's domain is not on record, and values that keep to this one most likely suit it.
Domain narrowest_domain(const Array& array) {
  using enum Domain;
  for (const Domain domain :
       {kSign, kWhole, kProbability, kAboveOne, kUnit, kPositive, kNonZero, kAny}) {
    if (std::ranges::all_of(array.data, [&](double x) { return is_inside(domain, x); }))
      return domain;
  }
  return kLogits;
}

std::vector<double> other_values(Array array, Domain domain, const Plan& plan, Dice& dice) {
  if (is_floating(array.dtype)) {
    Array drawn = draw_values(array.shape, domain, plan, dice);
    if (is_complex(array.dtype)) drawn = with_imaginary_parts(std::move(drawn), domain, plan, dice);
    return converted(std::move(drawn), array.dtype).data;
  }
  for (int64_t i = 0; i < std::ssize(array.data); ++i) {
    if (array.dtype == DType::kBool) array.data[i] = dice.chance(0.5) ? 1 : 0;
    std::swap(array.data[i], array.data[dice.integer(0, i)]);
  }
  return array.data;
}

/// Whether no statement is more than two from the inputs.
bool is_shallow(const Case& c) {
  std::vector<int> depths(c.id_count());
  for (const Statement& statement : c.statements) {
    int depth = 0;
    for (const ValueId id : statement.operands)
      depth = std::max(depth, id == kAbsent ? 0 : depths[id]);
    if (depth > 1 || statement.is_control()) return false;
    for (const ValueId id : statement.results) depths[id] = depth + 1;
  }
  return true;
}

/// Holds new values to what the builder asked of the first ones.
bool is_sound(const Case& c, const Hazards& first, double largest) {
  try {
    const Trace trace(c);
    const Hazards& now = trace.tape().hazards();
    const auto is_fit = [&](ValueId id) {
      return is_well_conditioned(trace.run().numbers(id), trace.run().precision());
    };
    return (now.kinks == 0 || first.kinks > 0) && now.undefined() <= first.undefined() &&
           now.underflows <= first.underflows && now.largest <= std::max(largest, first.largest) &&
           std::ranges::all_of(c.statements, [&](const Statement& statement) {
             return std::ranges::all_of(statement.results, is_fit);
           });
  } catch (const InvalidCase&) {
    return false;
  }
}

/// A compiled backward pass keeps what it chooses to, so a write to any input may spoil it.
Case with_early_update(const Case& c, const Plan& plan, Dice& dice) {
  Case updating = c;
  const Input& target = dice.element(c.inputs);
  if (!is_floating(target.value.dtype)) return c;
  const Input step = draw_direction(target.value.shape, target.value.dtype, plan, dice);
  const ValueId delta = add_direction(updating, step.value);
  updating.queries.insert(updating.queries.begin(),
                          {.kind = Query::Kind::kUpdate, .wrt = {target.id}, .seeds = {delta}});
  try {
    const Trace validation(updating);
    return updating;
  } catch (const InvalidCase&) {
    return c;  // It has forward mode or a checkpoint.
  }
}

}  // namespace

Case revalued(const Case& c, const Policy& policy, uint64_t seed, uint64_t index) {
  Dice dice(rc::Random(rc::Random::Key{seed, index, 1, 0}));
  if (c.is_large()) {
    Case other = c;
    reseed(other, dice);
    return other;
  }
  Policy deep = policy;
  deep.statements = policy.most_statements;
  if (const std::set<DType> types = types_of(c); !types.empty())
    deep.dtypes = {std::ranges::max(types, {}, real_type)};
  Plan plan(deep, dice, dice);
  // The first values are most often ordinary, so most of the others are not.
  plan.special_values = policy.special_values > 0 && index % 4 != 0;
  plan.extreme_values = plan.special_values && index % 2 == 1 && is_shallow(c);
  if (plan.extreme_values) plan.allow_extremes();
  const Hazards first = Trace(c).tape().hazards();

  Case result = c;
  for (Input& input : result.inputs) {
    const Array old = input.value;
    for (const Domain domain : {Domain::kAny, narrowest_domain(old), narrowest_domain(old)}) {
      input.value.data = other_values(old, domain, plan, dice);
      if (is_sound(result, first, plan.largest)) break;
      input.value = old;
    }
  }
  for (Input& given : result.seeds) {
    if (given.layout != Layout::kBroadcast)
      given.value = draw_direction(given.value.shape, given.value.dtype, plan, dice).value;
  }
  // These have ordinary values, and many end in a refusal.
  return policy.updates_in_value_sets && index % 4 == 0 ? with_early_update(result, plan, dice)
                                                        : result;
}

}  // namespace gradfuzz
