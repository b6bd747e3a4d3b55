#pragma once

#include "generators/policy.h"

namespace gradfuzz {

/// Case number `index` of a seed: one value of `cases(policy)`.
Case generate(const Policy& policy, uint64_t seed, uint64_t index);

}  // namespace gradfuzz
