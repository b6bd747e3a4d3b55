#pragma once

#include "generators/program/dice.h"
#include "ops/ir/case.h"

namespace gradfuzz {

/// Some of the `offered` ways to compile a case, among those that suit it. Often none.
void add_styles(Case& c, const std::set<Style>& offered, Dice& dice);

}  // namespace gradfuzz
