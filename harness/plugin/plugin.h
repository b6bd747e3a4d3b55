#pragma once

#include "engines/process/catalog.h"
#include "generators/program/policy.h"

namespace gradfuzz::plugin {

/// Adds to the table the ops of the plugin that the choice's hello names. They have no definition,
/// so a worker that lives as long as the table samples their values. Throws WrongOption if the
/// plugin cannot be loaded, or an op is not what it is declared to be.
void add_ops(const EngineChoice& choice);

/// Gives the policy the types of the plugin's ops unless others were chosen, and returns a line for
/// each op that it would still leave out somewhere. Throws WrongOption if it would draw none.
std::vector<std::string> suit(Policy& policy);

/// The LibTorch oracle. A case with an op of the choice's plugin goes to the plugin's own framework
/// instead, where the op stands for its reference.
std::unique_ptr<Engine> make_oracle(const EngineChoice& choice);

}  // namespace gradfuzz::plugin
