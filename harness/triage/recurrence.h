#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "harness/store/status.h"
#include "harness/store/store.h"
#include "harness/triage/finding.h"

/// Whether a failure comes again: on another night, in another version, or only after other cases.
namespace gradfuzz {

/// A bug that comes and goes must not be called fixed, so one pass is not enough.
inline constexpr int kRunsToCallItFixed = 20;
/// A finding that fails one time in two is seen to be flaky seven times in eight.
inline constexpr int kRunsToCallItSteady = 4;

/// A case, and those that a worker must have run before it.
struct CaseSequence {
  std::vector<Case> earlier;
  Case last;
};

/// From a finding's files. Throws InvalidCase, as for an op of a plugin that is not loaded.
CaseSequence sequence_of(const Files& files);

struct Replay {
  Result result;
  std::optional<Defect> defect;
};
/// Nothing if the engine cannot run it or the oracles cannot judge it. With `was_fixed`, one pass
/// is enough.
std::optional<Replay> replay(const Runner& runner, const CaseSequence& sequence, Defect::Kind kind,
                             bool was_fixed);

/// A wild access may crash in one process, and raise or give a wrong number in the next. So a case
/// whose `defect` is not on record runs in a few new workers. Gives the first defect that is on
/// record, or else `defect`.
Defect prefer_recorded(const Runner& runner, const Case& c, const Defect& defect,
                       const std::function<bool(const Defect&)>& is_recorded);

/// The finding that a failure is, if it comes in a fresh worker after these cases and never alone.
std::optional<Finding> after_earlier_cases(const Runner& runner, const Case& failing,
                                           const Defect& defect, const std::deque<Case>& earlier);
/// Drops the earlier cases that it does not need, as far as a few new workers can tell.
void trim_earlier_cases(const Runner& runner, Finding& finding);

}  // namespace gradfuzz
