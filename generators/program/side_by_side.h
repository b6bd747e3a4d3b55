#pragma once

#include <optional>

#include "generators/program/policy.h"

namespace gradfuzz {

/// Several programs of one op each, joined into one, so that one compilation serves them all.
/// Successive turns go through all of the policy's ops, in an order that the seed decides.
std::optional<Case> side_by_side(const Policy& policy, uint64_t seed, uint64_t turn);

}  // namespace gradfuzz
