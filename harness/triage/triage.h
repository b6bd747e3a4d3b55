#pragma once

#include <deque>
#include <mutex>

#include "harness/campaign/campaign.h"
#include "harness/triage/explanation.h"

namespace gradfuzz {

/// The findings of one run: it replays the store's, turns failures into new ones, and saves each
/// before it is announced. Any job may call it, without the lock, which guards the summary.
class Triage {
 public:
  Triage(const Campaign& campaign, const Corpus& corpus, const Store& store, Journal& journal,
         Summary& summary, std::mutex& mutex);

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
  /// The id of the finding that it became, if it became one.
  std::optional<std::string> follow_up(const Runner& runner, const Failure& failure);
  /// Counts it as a hit of a finding that there is.
  void count_hit(const std::string& id, const Failure& failure);
  void record(const Runner& runner, Occurrence occurrence);

  /// With the lock held.
  std::vector<EarlierFinding> earlier_findings() const;

 private:
  bool has_failed(const Identity& identity) const;

  const Campaign& campaign_;
  const Corpus& corpus_;
  const Store& store_;
  Journal& journal_;
  Summary& summary_;
  std::mutex& mutex_;
  EngineHistory history_;
  StatusTracker statuses_;
};

}  // namespace gradfuzz
