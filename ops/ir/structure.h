#pragma once

#include "ops/ir/case.h"

namespace gradfuzz {

/// Checks the rules that need no values: scopes, counts of operands and results, and the order
/// and nesting of queries. Throws InvalidCase.
void check_structure(const Case& c);

}  // namespace gradfuzz
