#pragma once

#include "generators/program/builder.h"

namespace gradfuzz {

/// Starts a program with that of an earlier case, with some ops and values changed.
void add_mutant(Builder& b, const Ancestor& ancestor);

}  // namespace gradfuzz
