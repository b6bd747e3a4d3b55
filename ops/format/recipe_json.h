#pragma once

#include "ops/format/case_json.h"
#include "ops/ir/recipe.h"

namespace gradfuzz {

Json recipe_to_json(const Recipe& recipe);
/// Checks the form only; `check_recipe` checks the rest.
Recipe recipe_from_json(const Json& json);

}  // namespace gradfuzz
