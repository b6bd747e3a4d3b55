#pragma once

#include <functional>

#include "ops/interpreter/trace.h"

namespace gradfuzz {

/// Whether a valid case still fails in the way that is being reduced.
using StillFails = std::function<bool(const Trace&)>;

/// The simplest case that the passes can reach from `failing` through cases that still fail.
Case reduce_case(const Case& failing, const StillFails& still_fails);

}  // namespace gradfuzz
