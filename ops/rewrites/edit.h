#pragma once

#include <functional>

#include "ops/ir/case.h"

/// Small changes to a case, which rewrites and the reducer are made of.
namespace gradfuzz {

/// Calls `visit` on each id that a statement, yield, output or query refers to.
void for_each_use(Case& c, const std::function<void(ValueId&)>& visit);
void replace_uses(Case& c, ValueId from, ValueId to);

/// For each id, how often a statement, a yield or the outputs use it. Queries do not count.
std::vector<int> program_uses(const Case& c);

ValueId add_input(Case& c, Array value, bool differentiated = false);
ValueId add_direction(Case& c, Array value, bool differentiated = false);

/// Defines `copy` with the value of `source`, in storage of its own.
Statement copying(ValueId source, ValueId copy);

/// Short values that are special to no op, and differ from their neighbours.
double ordinary_value(size_t position);

/// Removes inputs and directions that nothing refers to, and calls whose results are unused.
void remove_unused(Case& c);

/// The same case with plain, consecutive names: x for inputs, v for results, i for loop indices,
/// u for directions and g for derivatives. No such name is a keyword in any language.
Case renamed(const Case& c);

}  // namespace gradfuzz
