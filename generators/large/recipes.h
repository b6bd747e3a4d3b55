#pragma once

#include "generators/program/dice.h"
#include "ops/ir/case.h"

namespace gradfuzz {

uint32_t draw_seed(Dice& dice);

/// Puts a recipe of like values in the place of each input that has an axis, and a constant in the
/// place of each condition. Throws InvalidCase if no recipe suits some index.
void replace_by_recipes(Case& c, Dice& dice);

/// Narrows the recipes of long products and of square matrices, which would else overflow or be
/// singular.
void condition_recipes(Case& c);

/// Gives each recipe a new seed.
void reseed(Case& c, Dice& dice);

}  // namespace gradfuzz
