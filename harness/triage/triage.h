#pragma once

#include <deque>

#include "harness/campaign/summary.h"
#include "harness/store/history.h"
#include "harness/triage/explanation.h"

namespace gradfuzz {

struct RunState;

/// The findings of one run: it replays the store's, turns failures into new ones, and saves each
/// before it is announced. Any job may call it, without the lock, which guards the summary.
class Triage {
 public:
  explicit Triage(RunState& run);

  void replay_stored(const Runner& runner);

  struct Failure {
    const Case& c;
    const Defect& defect;
    /// Its number in the campaign, and when it came.
    uint64_t number;
    double seconds;
    /// What the same worker ran before it.
    const std::deque<Case>& earlier;
  };
  /// The ids of the findings that one program has had, by their kind.
  using ProgramFindings = std::map<Defect::Kind, std::string>;
  /// The shortcut past a reduction. It counts the failure as a hit of a finding of its program, or
  /// of one that explains it, and gives that finding's id.
  std::optional<std::string> attribute(const Runner& runner, const Failure& failure,
                                       const ProgramFindings& met);
  /// The id of the finding that it became, if it became one.
  std::optional<std::string> follow_up(const Runner& runner, const Failure& failure,
                                       bool is_late_hang);
  void record(const Runner& runner, Occurrence occurrence);

  /// With the lock held.
  void begin_batch() { at_batch_start_ = earlier_findings(); }

 private:
  bool has_failed(const Identity& identity) const;
  /// With the lock held.
  std::vector<EarlierFinding> earlier_findings() const;

  RunState& run_;
  EngineHistory history_;
  StatusTracker statuses_;
  std::vector<EarlierFinding> at_batch_start_;
};

}  // namespace gradfuzz
