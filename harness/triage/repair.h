#pragma once

#include <optional>

#include "ops/ir/features.h"

/// Edits that take one bug out of a case, and leave the rest of it to be judged.
namespace gradfuzz {

/// With plain ops in the place of these calls of a straight-line case. They give the reference's
/// values, and still depend on every operand, so an error before or after them still shows.
Case with_calls_replaced(const Case& straight, const std::vector<size_t>& calls);

/// The equal case that does not have the feature, if there is a rewrite for it.
std::optional<Case> without(Feature feature, const Case& c);

/// With each real input moved a little to the side.
Case moved_aside(Case c);

}  // namespace gradfuzz
