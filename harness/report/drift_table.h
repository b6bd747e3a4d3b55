#pragma once

#include <string>

#include "ops/format/case_json.h"
#include "oracles/rounding/drift.h"

namespace gradfuzz {

/// A row for each result: its errors, their bounds, and in words whether that is rounding.
std::string drift_table(const Case& c, const std::vector<Drift>& rows);
Json drift_to_json(const Case& c, const std::vector<Drift>& rows);

}  // namespace gradfuzz
