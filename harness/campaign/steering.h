#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generators/program/policy.h"
#include "generators/search/coverage.h"
#include "harness/campaign/search.h"
#include "harness/campaign/summary.h"

namespace gradfuzz {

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
