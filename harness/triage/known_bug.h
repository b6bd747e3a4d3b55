#pragma once

#include <mutex>

#include "harness/triage/finding.h"
#include "harness/triage/precondition.h"
#include "harness/triage/stages.h"

namespace gradfuzz {

/// One form of a bug: a minimized case, and the way in which the engine gets it wrong. A failure
/// belongs to it only if it meets the precondition, is wrong in the same way, and goes with the
/// repair. Any job may use it.
class KnownBug {
 public:
  KnownBug(Case minimized, Defect defect, std::vector<std::string> culprits);
  explicit KnownBug(const Finding& finding, const EngineInfo& engine = {})
      : KnownBug(finding.minimized, finding.defect,
                 telling_culprits(finding.minimized, finding.identity.culprits, engine)) {}

  const Precondition& precondition() const { return precondition_; }
  const Case& minimized() const { return minimized_; }
  const Defect& defect() const { return defect_; }

  /// As far as can be told without running anything.
  bool may_explain(const Case& c, const Defect& defect) const;
  bool explains(const Runner& runner, const Finding& finding) const;
  /// Of a failure that has not been reduced, which may hold much that it does not need.
  bool explains(const Runner& runner, const Case& c, const Defect& defect) const;

  /// The case without this bug, if it has what the bug needs and there is a repair.
  std::optional<Case> repaired(const Case& c) const;

 private:
  bool is_like(const Defect& defect, const Case& c) const;
  bool explains_by_calls(const Runner& runner, const Case& c, const Defect& defect,
                         bool is_minimized) const;
  bool is_at_one_point(const Runner& runner) const;

  Case minimized_;
  Defect defect_;
  Precondition precondition_;
  mutable std::mutex mutex_;
  mutable std::optional<bool> is_at_one_point_;
};

}  // namespace gradfuzz
