#pragma once

#include <map>
#include <optional>

#include "ops/interpreter/trace.h"

namespace gradfuzz {

/// The elements of each input that stands for what a random call drew.
using Draws = std::map<ValueId, std::vector<double>>;

/// What an engine drew in the run that gave these outputs, which have their right shapes. Nothing
/// if they do not show it all. `written` is the traced case with all its elements.
std::optional<Draws> draws_behind(const Case& written, const Trace& trace,
                                  const std::vector<Array>& outputs);

}  // namespace gradfuzz
