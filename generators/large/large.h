#pragma once

#include <optional>

#include "generators/program/dice.h"
#include "generators/program/policy.h"

namespace gradfuzz {

/// A case at a size of real training. Nothing, if the policy's ops have no axis to lengthen.
std::optional<Case> draw_large_case(const Policy& policy, uint64_t seed, uint64_t index);

}  // namespace gradfuzz
