#include "ops/format/recipe_json.h"

#include "ops/format/json.h"

namespace gradfuzz {
namespace {

using Distribution = Recipe::Distribution;

uint32_t as_seed(const Json& json) {
  const int64_t seed = as_integer(json);
  if (seed < 0 || seed > UINT32_MAX) reject("expected 0 to {}, found {}", UINT32_MAX, seed);
  return static_cast<uint32_t>(seed);
}

std::pair<int64_t, double> as_element(const Json& json) {
  if (!json.is_array() || json.size() != 2) reject("expected a pair of an offset and a value");
  return {as_integer(json[0]), as_real(json[1])};
}

}  // namespace

Json recipe_to_json(const Recipe& recipe) {
  Json json = {{"distribution", name_of(recipe.distribution)}};
  if (recipe.seed != 0) json["seed"] = recipe.seed;
  if (recipe.has_bounds()) json.update({{"low", recipe.low}, {"high", recipe.high}});
  if (recipe.gap != 0) json["gap"] = recipe.gap;
  if (recipe.distribution == Distribution::kPermutation)
    json["axes"] = Json::array({recipe.first_axis, recipe.last_axis});
  if (recipe.diagonal != 0) json["diagonal"] = recipe.diagonal;
  for (const auto& [offset, value] : recipe.set)
    json["set"].push_back(Json::array({offset, real_to_json(value)}));
  return json;
}

Recipe recipe_from_json(const Json& json) {
  Recipe recipe{field(json, "distribution", [](const Json& name) {
    return as_named<Distribution>(name, Recipe::kDistributionCount);
  })};
  if (recipe.has_bounds()) {
    expect_only(json, {"distribution", "seed", "low", "high", "gap", "diagonal", "set"});
    recipe.low = field(json, "low", as_real);
    recipe.high = field(json, "high", as_real);
    recipe.gap = field_or(json, "gap", as_real, 0.0);
  } else if (recipe.distribution == Distribution::kPermutation) {
    expect_only(json, {"distribution", "seed", "axes", "diagonal", "set"});
    const Ints axes = list_field(json, "axes", as_integer);
    if (axes.size() != 2) within("axes", [] { reject("expected a first axis and a last"); });
    recipe.first_axis = axes[0];
    recipe.last_axis = axes[1];
  } else {
    expect_only(json, {"distribution", "diagonal", "set"});
  }
  recipe.seed = field_or(json, "seed", as_seed, uint32_t{0});
  recipe.diagonal = field_or(json, "diagonal", as_real, 0.0);
  recipe.set = list_field(json, "set", as_element);
  return recipe;
}

}  // namespace gradfuzz
