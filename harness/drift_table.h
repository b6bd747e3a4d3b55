#pragma once

#include <string>

#include "ops/case_json.h"
#include "oracles/drift.h"

namespace gradfuzz {

/// A row for each result: its errors, their bounds, and in words whether that is rounding.
std::string drift_table(const Case& c, const std::vector<Drift>& rows);
Json drift_to_json(const Case& c, const std::vector<Drift>& rows);

}  // namespace gradfuzz
