#pragma once

#include <map>
#include <vector>

#include "engines/protocol/engine.h"
#include "ops/interpreter/trace.h"

namespace gradfuzz {

/// The elements of the outputs and query results that an engine gave, with no gradient as zeros.
using Answers = std::map<ValueId, std::vector<double>>;

/// An equal case on one thread, with no write, update, checkpoint or layout, and no view as an
/// operand.
Case plain_form(const Trace& trace);

/// The LibTorch oracle. It runs the case without mutation or updates, so it cannot refuse. What
/// LibTorch cannot compute is left out.
Answers ask_libtorch(const Trace& trace, Engine& libtorch);
bool lacks_an_op(const Case& c, Engine& libtorch);

/// The outputs that any engine gives for the program with no view, write or stride in it.
Answers ask_plainly(const Trace& trace, Engine& engine);

}  // namespace gradfuzz
