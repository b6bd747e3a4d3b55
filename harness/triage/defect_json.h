#pragma once

#include "ops/format/json.h"
#include "oracles/verdict/manner.h"

namespace gradfuzz {

/// As much of a defect as says in which way it is wrong. It names no tensor and no path.
Json manner_to_json(const Defect& defect);
/// Reads that, or the `defect` of a finding.json of any version.
Defect defect_from_json(const Json& json);

/// The same in one word, such as `precision/3e-08`, for a mark.
std::string manner_tag(const Defect& defect);
bool fits_tag(const Defect& defect, const std::string& tag);

}  // namespace gradfuzz
