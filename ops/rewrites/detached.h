#pragma once

#include "ops/ir/case.h"

namespace gradfuzz {

/// Leaves the detached values of a straight-line program undefined, for inputs to take their place.
/// Returns them in order.
ValueIds cut_detached(Case& c);

}  // namespace gradfuzz
