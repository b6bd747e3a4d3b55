#include <algorithm>

#include "generators/generate.h"
#include "generators/values.h"
#include "ops/error.h"
#include "ops/trace.h"

namespace gradfuzz {
namespace {

/// An input's domain is not on record, and values that keep to this one most likely suit it.
Domain narrowest_domain(const Array& array) {
  using enum Domain;
  for (const Domain domain : {kWhole, kProbability, kAboveOne, kUnit, kPositive, kNonZero, kAny}) {
    if (std::ranges::all_of(array.data, [&](double x) { return is_inside(domain, x); }))
      return domain;
  }
  return kLogits;
}

std::vector<double> other_values(Array array, Domain domain, const Plan& plan, Dice& dice) {
  if (is_real(array.dtype)) return draw_values(array.shape, domain, plan, dice).data;
  for (int64_t i = 0; i < std::ssize(array.data); ++i) {
    if (array.dtype == DType::kBool) array.data[i] = dice.chance(0.5) ? 1 : 0;
    std::swap(array.data[i], array.data[dice.integer(0, i)]);
  }
  return array.data;
}

/// Holds new values to what the builder asked of the first ones.
bool is_sound(const Case& c, const Hazards& first, double largest) {
  try {
    const Trace trace(c);
    const Hazards& now = trace.tape().hazards();
    const auto is_fit = [&](ValueId id) { return is_well_conditioned(trace.run().read(id)); };
    return (now.kinks == 0 || first.kinks > 0) && now.undefined() <= first.undefined() &&
           now.underflows <= first.underflows && now.largest <= std::max(largest, first.largest) &&
           std::ranges::all_of(c.statements, [&](const Statement& statement) {
             return std::ranges::all_of(statement.results, is_fit);
           });
  } catch (const InvalidCase&) {
    return false;
  }
}

}  // namespace

Case revalued(const Case& c, const Policy& policy, uint64_t seed, uint64_t index) {
  Dice dice(rc::Random(rc::Random::Key{seed, index, 1, 0}));
  const size_t statements = statement_count(c);
  Policy sized = policy;
  sized.statements = std::max<size_t>(statements, 1);
  const Plan plan(sized, dice);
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
      given.value = draw_seed(given.value.shape, plan, dice).value;
  }
  return result;
}

}  // namespace gradfuzz
