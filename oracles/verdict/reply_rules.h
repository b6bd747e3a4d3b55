#pragma once

#include "ops/interpreter/trace.h"
#include "ops/rewrites/draws.h"
#include "oracles/verdict/verdict.h"

/// What holds for a reply whatever the size of its case.
namespace gradfuzz {

/// Whether the engine may refuse this query's backward pass.
bool may_refuse(const Trace& trace, const EngineInfo& engine, size_t query);

/// The defect, if the array lacks the shape or the type that `id` has.
std::optional<Defect> wrong_form(const Trace& trace, ValueId id, const Array& array);

/// The same, for the first such output.
std::optional<Defect> wrong_output(const Trace& trace, const Reply& reply);

/// Gives a written-out case, and the reply's copy of its inputs, what the engine drew.
void put_draws(const Draws& draws, Case& c, Reply& reply);

}  // namespace gradfuzz
