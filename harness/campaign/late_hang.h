#pragma once

#include "harness/triage/finding.h"

namespace gradfuzz {

/// What a hang becomes once the campaign's time is up, when a reduction would take many more waits.
/// The case stays whole, as no other has had the full limit, and an op is blamed only if the case
/// passes without it. Gives nothing if the hang does not happen again.
std::optional<Finding> unreduced_hang(const Runner& runner, const Case& c, const Defect& defect);

}  // namespace gradfuzz
