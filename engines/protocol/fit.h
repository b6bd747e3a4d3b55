#pragma once

#include <string>

#include "engines/protocol/engine.h"

namespace gradfuzz {

/// An equal case that needs no in-place form, view or ability that the engine lacks. It keeps the
/// ids of inputs and query results, and the order of outputs.
Case fitted(Case c, const EngineInfo& engine);

/// One thing that the case needs and the engine does not declare, or nothing.
std::string lacking(const Case& c, const EngineInfo& engine);

}  // namespace gradfuzz
