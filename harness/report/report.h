#pragma once

#include <string>

#include "harness/store/store.h"
#include "harness/triage/finding.h"
#include "ops/format/case_json.h"

/// Findings and verdicts in words, and as JSON.
namespace gradfuzz {

/// Such as `torch 2.14.1 on cpu`.
std::string describe(const EngineInfo& engine);
/// One line: which element is wrong and what it should be, or what went wrong instead.
std::string headline(const Case& c, const Defect& defect);
/// The query, the worst element and what each oracle says of it, one to a line.
std::string evidence(const Case& c, const Defect& defect);
/// A finding's `report.md`.
std::string report(const Finding& finding, const EngineInfo& engine, const Snippet& snippet);

/// All that its folder in a store holds. The engine writes the reproducer and the snippet.
Files files_of(const Finding& finding, Engine& engine, double timeout);

/// What a reproducer has to show. The case must have plain names, as `renamed` gives.
Claim claim_for(const Case& c, const Defect& defect, double timeout);

Json to_json(const EngineInfo& engine);
Json to_json(const Case& c, const Defect& defect);
Json to_json(const Finding& finding);

/// Puts `margin` before each line.
std::string indented(const std::string& text, std::string_view margin = "    ");

}  // namespace gradfuzz
