#pragma once

#include <optional>

#include "harness/support/support.h"
#include "harness/triage/finding.h"

namespace gradfuzz {

/// A small case with this form in this mode and type, or nothing if this sample has none.
std::optional<Case> probe_case(const std::string& form, Mode mode, DType dtype, uint64_t sample,
                               const Policy& supported = {});

/// Asks the engine for each form that the policy can draw: in every mode of the policy's types, and
/// in the plainest mode of the others. What `known`, a record of this version, has is asked for
/// again only in the policy's types, and of an engine that compiles not at all.
/// The first op that takes more than the share `patience` of the limit is left unprobed.
Support probe(const Policy& policy, Engine& engine, const std::optional<Support>& known,
              double patience = 1);

struct Loss {
  Mode mode;
  DType dtype;
  Finding finding;
};

/// One for each form of the policy that had a mode in some type before, and lacks it now.
std::vector<Loss> lost_support(const Policy& policy, Engine& engine, const Support& before,
                               const Support& now);

}  // namespace gradfuzz
