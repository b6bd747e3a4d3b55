#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engines/reproducer/claim.h"
#include "ops/interpreter/trace.h"

namespace gradfuzz {

/// The elements of all outputs, one list for each.
using Outputs = std::vector<std::vector<Ball>>;

/// Runs a trace's scalar steps again, with inputs and intermediates displaced by `moves[i]` times
/// its step times `scales[i]`. Detached values stay at their base. An error is the rounding noise
/// of what moved, and so is zero where nothing did. Gives nothing if the displacement crosses a
/// kink, or takes a primitive so far that its Taylor series no longer describes it.
std::optional<Outputs> replay(const Trace& trace, std::span<const Move> moves,
                              std::span<const double> scales);

}  // namespace gradfuzz
