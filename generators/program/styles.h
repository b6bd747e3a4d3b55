#pragma once

#include "generators/program/dice.h"
#include "ops/ir/case.h"

namespace gradfuzz {

/// Some of the `offered` ways to compile a case, among those that suit it. Often none.
std::set<Style> draw_styles(const Case& c, const std::set<Style>& offered, Dice& dice);

}  // namespace gradfuzz
