#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/triage/finding.h"

namespace gradfuzz {

/// A finding that a campaign has had.
struct EarlierFinding {
  Identity identity;
  Defect defect;
  /// If not, it stands for other failures only where reducing them would be costly.
  bool is_familiar = false;
};

/// The id of a finding that accounts for a failure, which then need not be reduced: the case has
/// what that finding needs, and passes without it.
std::optional<std::string> explain(const Runner& runner, const Case& c, const Defect& defect,
                                   const std::vector<EarlierFinding>& earlier_findings);

/// Whether the case passes once the results of these ops are inputs. False if that cannot be tried.
bool passes_without(const Runner& runner, const Case& c, const std::vector<std::string>& ops);

}  // namespace gradfuzz
