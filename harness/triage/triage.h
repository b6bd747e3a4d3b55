#pragma once

#include <chrono>
#include <deque>

#include "harness/campaign/summary.h"
#include "harness/store/backlog.h"
#include "harness/store/history.h"
#include "harness/triage/corpus_bugs.h"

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
    /// Its number in the campaign, and when it came. A replay has no number, and is no hit.
    std::optional<uint64_t> number;
    double seconds;
    /// What the same worker ran before it.
    const std::deque<Case>& earlier;
  };
  /// Counts the failure as a hit of this finding.
  void count_hit(const std::string& id, const Failure& failure);
  /// The shortcut past a reduction. It counts the failure as a hit of a finding that explains it,
  /// and gives that finding's id.
  std::optional<std::string> attribute(const Runner& runner, const Failure& failure);

  using Deadline = std::chrono::steady_clock::time_point;
  struct FollowUp {
    /// Of the finding that it became, if it became one.
    std::optional<std::string> id;
    /// Its time ran out, and the next run goes on with it.
    bool is_set_aside = false;
  };
  FollowUp follow_up(const Runner& runner, const Failure& failure, Deadline deadline,
                     bool is_late_hang);
  /// Goes on with the failures that earlier runs have set aside.
  void take_up_backlog(const Runner& runner, Deadline deadline);
  /// Gives the id that it is saved or counted under.
  std::string record(const Runner& runner, Occurrence occurrence);
  /// Whether some known bug could be behind it, as far as can be told without running anything.
  bool may_be_known(const Failure& failure) const;

  /// With the lock held.
  void begin_batch() { at_batch_start_ = failing(); }

 private:
  /// A finding that fails tonight.
  struct Failing {
    std::string id;
    std::shared_ptr<const KnownBug> bug;
    /// If not, it stands for a failure that is not reduced only where reducing would be costly.
    bool is_familiar = false;
  };

  // These three are called with the lock held.
  std::vector<Failing> failing() const;
  std::string root_of(const std::string& id) const;
  bool is_free_for(const std::string& id, const Occurrence& occurrence) const;

  std::vector<Failing> failing_now() const;
  /// Takes the minimized case from a bug of the corpus that explains the failure.
  std::optional<std::string> attribute_to_corpus(const Runner& runner, const Failure& failure);
  /// Finds the entry of the corpus or the other finding that it is a form of, and gives that bug.
  const KnownBug* place(const Runner& runner, Occurrence& occurrence);
  void adopt_forms(const Runner& runner, const std::string& id, const KnownBug& bug);
  std::optional<std::string> reduce(const Runner& runner, const Failure& failure,
                                    const ReductionOptions& options, int depth = 1,
                                    bool is_late_hang = false);
  void set_aside(const std::filesystem::path& file, const Case& best, const Failure& failure);

  RunState& run_;
  EngineHistory history_;
  StatusTracker statuses_;
  CorpusBugs corpus_;
  Backlog backlog_;
  /// By id. Findings that no case shows by itself have none.
  std::map<std::string, std::shared_ptr<const KnownBug>> bugs_;
  /// By id, how the store's findings were wrong. It is empty for one that is now wrong otherwise.
  std::map<std::string, std::optional<Defect>> stored_;
  std::vector<Failing> at_batch_start_;
};

}  // namespace gradfuzz
