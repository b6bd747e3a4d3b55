#pragma once

#include "generators/program/dice.h"
#include "ops/ir/case.h"

namespace gradfuzz {

/// Gives some inputs and directions one of the layouts that an engine has to declare.
void vary_layouts(Case& c, Dice& dice);

}  // namespace gradfuzz
