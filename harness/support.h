#pragma once

#include "engines/engine.h"
#include "generators/policy.h"

namespace gradfuzz {

/// Narrows a policy to what an engine supports. Each op with a weight is tried alone, in each mode
/// and in place, since engines learn that they lack a derivative only when asked for it.
Policy within_support(Policy policy, Engine& engine);

}  // namespace gradfuzz
