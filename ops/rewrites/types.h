#pragma once

#include <set>
#include <span>
#include <string>

#include "ops/ir/case.h"

namespace gradfuzz {

Array converted(Array array, DType to);

/// With commas between them.
std::string names_of(std::span<const DType> types);

/// The real types that a case's inputs have, or that it casts to.
std::set<DType> types_of(const Case& c);

/// With one real type in the place of another, and given values rounded to it.
Case retyped(Case c, DType from, DType to);

/// All in float64. Its right answers are the same.
Case widened(Case c);

}  // namespace gradfuzz
