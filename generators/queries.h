#pragma once

#include "generators/builder.h"

namespace gradfuzz {

/// Adds queries in the plan's mode, with their seeds, to the case that `b` has finished.
void add_queries(Builder& b, Case& c);

}  // namespace gradfuzz
