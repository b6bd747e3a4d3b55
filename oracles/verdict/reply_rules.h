#pragma once

#include "ops/interpreter/trace.h"
#include "oracles/verdict/verdict.h"

/// What holds for a reply whatever the size of its case.
namespace gradfuzz {

/// Whether the engine may refuse this query's backward pass.
bool may_refuse(const Trace& trace, const EngineInfo& engine, size_t query);

/// The defect, if the array lacks the shape or the type that `id` has.
std::optional<Defect> wrong_form(const Trace& trace, ValueId id, const Array& array);

}  // namespace gradfuzz
