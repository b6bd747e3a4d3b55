#pragma once

#include "engines/process/catalog.h"

namespace gradfuzz::plugin {

/// Adds to the table the ops of the plugin that the choice's hello names. They have no definition,
/// so a worker that lives as long as the table samples their values. Throws WrongOption if the
/// plugin cannot be loaded, or an op is not what it is declared to be.
void add_ops(EngineChoice choice);

}  // namespace gradfuzz::plugin
