#pragma once

#include <optional>

#include "generators/program/dice.h"
#include "generators/program/policy.h"

/// What is done to a case that is already whole.
namespace gradfuzz {

/// With rows for some inputs, and each call that they reach in a `vmap`. Nothing if the case is not
/// straight, has a write or a random op, or cannot be judged on the new rows.
std::optional<Case> with_vmap(const Case& c, const Policy& policy, Dice& dice);

/// Puts each random call into a checkpointed region of its own, where the case allows one.
void checkpoint_random_calls(Case& c, const Policy& policy);

}  // namespace gradfuzz
