#pragma once

#include <set>
#include <span>
#include <string>

#include "ops/ir/case.h"

namespace gradfuzz {

/// To a real type, a complex array gives its real parts.
Array converted(Array array, DType to);

/// With commas between them.
std::string names_of(std::span<const DType> types);

/// The floating types that a case's inputs have, or that it casts to, by itself or by autocast.
std::set<DType> types_of(const Case& c);

/// The inputs of integers that some call promotes to a floating type.
std::set<ValueId> promoted_integers(const Case& c);

/// With one real type in the place of another, and given values rounded to it. The complex
/// type that is made of it follows.
Case retyped(Case c, DType from, DType to);

/// All in float64 and complex128, with no autocast. Its right answers are the same.
Case widened(Case c);

/// With the real parts of its complex inputs, which is another program.
Case made_real(Case c);

}  // namespace gradfuzz
