#pragma once

#include "generators/program/builder.h"

namespace gradfuzz {

/// Adds queries in the plan's mode, with their directions, to the case that `b` has finished.
void add_queries(Builder& b, Case& c);

}  // namespace gradfuzz
