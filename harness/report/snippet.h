#pragma once

#include <string>

#include "engines/protocol/engine.h"
#include "ops/format/case_json.h"
#include "oracles/verdict/verdict.h"

/// The few lines that lead a bug report.
namespace gradfuzz {

/// Asks the engine for one, which it tries before it answers. Trouble with that is the reason for
/// having none, and is not thrown.
Snippet snippet_for(const Case& c, const Defect& defect, const Claim& claim, Engine& engine);

/// A section of Markdown: the source, what it prints, and what would be right.
std::string snippet_section(const Snippet& snippet, const Defect& defect, const EngineInfo& engine);

/// The fields `snippet` and, if that is null, `no_snippet`.
Json to_json(const Snippet& snippet);
/// Gives a finding's JSON those fields, from the `finding.json` beside its `case`.
void add_saved_snippet(Json& finding);

}  // namespace gradfuzz
