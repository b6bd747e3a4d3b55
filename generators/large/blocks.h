#pragma once

#include <optional>

#include "generators/program/dice.h"
#include "generators/program/policy.h"

namespace gradfuzz {

/// One of the blocks that people train, at real sizes and with its parts varied: modulated norms,
/// attention, a gated MLP, a convolution with norm and pooling, or an embedding with cross entropy.
/// Nothing, if the engine lacks one of its ops or it is past the budget.
std::optional<Case> draw_block(const Policy& policy, int64_t budget, Dice& dice);

}  // namespace gradfuzz
