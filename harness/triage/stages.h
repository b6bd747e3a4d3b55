#pragma once

#include <optional>

#include "harness/campaign/runner.h"

namespace gradfuzz {

/// A case, and what is wrong with the engine's answer to it.
using FailingCase = std::pair<Case, Defect>;

/// The case at the cheapest of the engine's stages that gets it wrong in the same way, if that is
/// cheaper than its own.
std::optional<FailingCase> at_cheaper_stage(const Runner& runner, const Case& c,
                                            const Defect& defect);

/// Whether the case runs at a stage that only stands in for the engine.
inline bool is_screened(const Case& c, const EngineInfo& engine) {
  return engine.screens && !c.stage.empty();
}

inline Case on_whole_engine(Case c) {
  c.stage.clear();
  return c;
}

/// Whether each new program costs a compilation, at the case's stage.
bool is_compiled(const Case& c, const EngineInfo& engine);

/// The culprits that another failure must have to be the same bug. To a compiler the whole program
/// is one op, so a missed update is one bug whichever op shows it.
std::vector<std::string> telling_culprits(const Case& c, std::vector<std::string> culprits,
                                          const EngineInfo& engine);

}  // namespace gradfuzz
