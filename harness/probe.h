#pragma once

#include <optional>

#include "harness/finding.h"
#include "harness/support.h"

namespace gradfuzz {

/// A small case with this form in this mode or type, or nothing if this sample has none.
std::optional<Case> probe_case(const std::string& form, const std::string& capability,
                               uint64_t sample, const Policy& supported = {});

/// Asks the engine for each form that the policy can draw. Where `known`, a record of this version,
/// has a form, only the modes are asked for again, and not even those of an engine that compiles.
Support probe(const Policy& policy, Engine& engine, const std::optional<Support>& known);

/// A finding for each form of the policy that had a capability before, and lacks it now.
std::vector<Finding> lost_support(const Policy& policy, Engine& engine, const Support& before,
                                  const Support& now);

}  // namespace gradfuzz
