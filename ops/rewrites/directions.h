#pragma once

#include "ops/ir/case.h"

namespace gradfuzz {

/// Gives each direction the shape and type that its query needs, and keeps its character. Throws
/// InvalidCase if the program is broken.
void fit_directions(Case& c);

}  // namespace gradfuzz
