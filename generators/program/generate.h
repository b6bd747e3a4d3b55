#pragma once

#include "generators/program/policy.h"

namespace gradfuzz {

/// Case number `index` of a seed: one value of `cases(policy)`, or a large case.
Case generate(const Policy& policy, uint64_t seed, uint64_t index);

/// The same program, shapes and queries with other values, for an engine that compiles. The policy
/// may add an update. It depends on the arguments alone.
Case revalued(const Case& c, const Policy& policy, uint64_t seed, uint64_t index);

}  // namespace gradfuzz
