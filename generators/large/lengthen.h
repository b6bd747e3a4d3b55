#pragma once

#include <optional>

#include "generators/program/dice.h"
#include "generators/program/policy.h"

namespace gradfuzz {

/// A small case that the builder has found sound, with recipes in the place of its inputs and with
/// one to three of its axes made long. Nothing, if the drawn axes cannot be.
std::optional<Case> lengthened(Case small, int64_t budget, const Policy& policy, Dice& dice);

}  // namespace gradfuzz
