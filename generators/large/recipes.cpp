#include "generators/large/recipes.h"

#include <algorithm>
#include <cmath>

#include "generators/values/values.h"
#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/ir/features.h"
#include "ops/rewrites/edit.h"
#include "ops/rewrites/lengths.h"

namespace gradfuzz {
namespace {

using Distribution = Recipe::Distribution;

/// Inside every domain that the values are in, as it is not on record which one their ops need.
Recipe recipe_like(const Array& array) {
  using enum Domain;
  const auto is_in = [&](Domain domain) {
    return std::ranges::all_of(array.data, [&](double x) { return is_inside(domain, x); });
  };
  if (is_complex(array.dtype)) return Recipe::ordinary(0);
  if (array.dtype == DType::kBool) return {Distribution::kWhole, 0, 0, 2};
  if (std::ranges::count(array.data, 0) == std::ssize(array.data)) return Recipe::constant(0);
  if (is_in(kSign) && std::ranges::min(array.data) < 0) return {.gap = 1};
  if (is_in(kSign)) return Recipe::constant(1);
  if (is_in(kWhole)) return {Distribution::kWhole, 0, std::ranges::min(array.data), 4};
  if (is_in(kProbability)) return Recipe::modest(0);
  if (is_in(kAboveOne)) return {.low = 1.125, .high = 3};
  if (is_in(kPositive)) return {.low = 0.125, .high = 3};
  if (is_in(kAboveMinusOne)) return {.low = -0.75, .high = 0.75, .gap = 0.125};
  return Recipe::ordinary(0);
}

bool is_identity(const Input& input) {
  const Array& array = input.value;
  if (input.differentiated || is_complex(array.dtype) || array.shape.size() != 2 ||
      array.shape[0] != array.shape[1])
    return false;
  for (int64_t at = 0; at < std::ssize(array.data); ++at) {
    if (array.data[at] != (at % (array.shape[0] + 1) == 0 ? 1 : 0)) return false;
  }
  return true;
}

bool is_operand_of(const Case& c, ValueId id, unsigned traits) {
  bool found = false;
  for_each_statement(c.statements, [&](const Statement& call) {
    found |= !call.is_control() && call.op->is(traits) && contains(call.operands, id);
  });
  return found;
}

/// Those that may repeat come first.
std::vector<Recipe> recipes_of_indices(const Case& c, const Input& input) {
  if (is_operand_of(c, input.id, kElementwise | kMayAlias))
    return {{Distribution::kWhole, 0, -3, 5}};
  std::vector<Recipe> recipes{{Distribution::kWhole, 0, 0, 1}, {Distribution::kWhole, 0, 1, 2}};
  const int64_t rank = std::ssize(input.value.shape);
  for (int64_t axis = 0; axis < rank; ++axis)
    recipes.push_back(
        {.distribution = Distribution::kPermutation, .first_axis = axis, .last_axis = axis});
  for (int64_t axis = rank - 2; axis >= 0; --axis)
    recipes.push_back(
        {.distribution = Distribution::kPermutation, .first_axis = axis, .last_axis = rank - 1});
  return recipes;
}

bool runs(const Case& c) {
  try {
    step_through(c, [](const Interpreter&, size_t) {});
    return true;
  } catch (const InvalidCase&) {
    return false;
  }
}

void replace_conditions(Case& c, Dice& dice) {
  const auto constant = [&](bool holds) {
    return add_input(c, Array::filled(DType::kBool, {}, holds ? 1 : 0));
  };
  for_each_statement(c.statements, [&](Statement& statement) {
    if (statement.kind == Statement::Kind::kIf) statement.operands[0] = constant(dice.chance(0.5));
    if (statement.kind != Statement::Kind::kWhile) return;
    statement.operands[0] = constant(true);
    statement.blocks[0].yields[0] = constant(dice.chance(0.7));
  });
  remove_unused(c);
}

double power_of_two_near(double x) { return std::ldexp(1.0, std::ilogb(x)); }

}  // namespace

uint32_t draw_seed(Dice& dice) { return static_cast<uint32_t>(dice.integer(1, 999'999)); }

void replace_by_recipes(Case& c, Dice& dice) {
  replace_conditions(c, dice);
  for (Input& input : c.inputs) {
    Array& array = input.value;
    if (array.shape.empty() || array.data.empty() || array.dtype == DType::kI64) continue;
    array = from_recipe(array.dtype, array.shape,
                        is_identity(input) ? Recipe{.diagonal = 1} : recipe_like(array));
  }
  for (Input& input : c.inputs) {
    if (input.value.shape.empty() || input.value.dtype != DType::kI64) continue;
    const auto suits = [&](const Recipe& recipe) {
      input.value = from_recipe(DType::kI64, input.value.shape, recipe);
      return runs(c);
    };
    if (std::ranges::none_of(recipes_of_indices(c, input), suits))
      reject("no recipe suits an index");
  }
  stretch_indices(c);
}

void condition_recipes(Case& c) {
  const bool factorizes = has_op_that(c, kColumnMajor);
  const double terms = Trace(c).run().extent().terms;
  for (Input& input : c.inputs) {
    Array& array = input.value;
    if (!array.recipe || !is_floating(array.dtype) || array.recipe->high == array.recipe->low)
      continue;
    Recipe recipe = *array.recipe;
    const Shape& shape = array.shape;
    if (factorizes && shape.size() > 1 && shape.end()[-2] == shape.back()) {
      const double scale = power_of_two_near(0.25 / static_cast<double>(shape.back()));
      recipe = {.low = recipe.low * scale, .high = recipe.high * scale, .diagonal = 1};
    } else if (terms > 16 && is_operand_of(c, input.id, kMultiplies)) {
      const double reach = power_of_two_near(1 / std::sqrt(terms));
      // Both parts of a complex factor have the one recipe, and its magnitude must stay near 1.
      const double middle = is_complex(array.dtype) ? std::sqrt(0.5) : 1;
      recipe = {.low = middle - reach, .high = middle + reach};
    }
    array = from_recipe(array.dtype, shape, recipe);
  }
}

void reseed(Case& c, Dice& dice) {
  for_each_given(c, [&](Input& given) {
    if (!given.value.recipe || given.value.recipe->is_constant()) return;
    Recipe recipe = *given.value.recipe;
    if (recipe.distribution == Distribution::kRange) return;
    recipe.seed = draw_seed(dice);
    given.value.recipe = std::make_shared<const Recipe>(std::move(recipe));
  });
}

}  // namespace gradfuzz
