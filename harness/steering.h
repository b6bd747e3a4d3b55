#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generators/coverage.h"
#include "generators/policy.h"
#include "harness/summary.h"

namespace gradfuzz {

/// What a user may set of the search.
struct Search {
  /// For each case, of which the most novel is run. With 0, coverage does not steer at all.
  std::optional<int> candidates;
  /// Whether some cases are mutants of the corpus's.
  bool mutate = true;
};

/// A campaign's feedback. The policy changes only in `steer`, which is called when no case is in
/// flight, so that a case does not depend on the number of jobs.
class Steering {
 public:
  Steering(Policy supported, const Search& search, const Corpus& corpus, const EngineInfo& engine);
  Steering(const Steering&) = delete;
  Steering& operator=(const Steering&) = delete;

  const Policy& policy() const { return policy_; }

  /// Of one program, whatever its verdicts: what the engine declines must not stay attractive.
  void note_tried(std::vector<Point> points) { pending_.push_back(std::move(points)); }
  /// Takes in what was tried and found, and records the change in the summary.
  void steer(Summary& summary, uint64_t from_case);

 private:
  Policy supported_;
  Policy policy_;
  int candidates_;
  Coverage tried_;
  std::vector<std::vector<Point>> pending_;
};

}  // namespace gradfuzz
