#pragma once

#include <map>
#include <string>

#include "harness/store/history.h"
#include "harness/triage/corpus.h"

namespace gradfuzz {

/// What one run saw of a finding. Where the runs of a night differ, the greatest counts.
enum class Result : uint8_t { kPasses, kFails, kFlaky };
std::string_view name_of(Result result);

/// What a night saw of a finding.
struct Seen {
  Result result = Result::kPasses;
  /// What the corpus says of it.
  Novelty novelty = Novelty::kNew;
  /// The ids of the findings that it may be a form of.
  std::vector<std::string> parents;
};

/// What the nights before some night say of an engine's findings.
class StatusTracker {
 public:
  explicit StatusTracker(Marks marks) : marks_(std::move(marks)) {}
  /// All of the history before the night with this label.
  StatusTracker(Marks marks, const EngineHistory& history, const std::string& night);

  void begin(const Night& night) { started_ = night.started; }
  /// The one rule for a finding's status.
  FindingStatus status(const std::string& id, const Seen& seen) const;
  bool is_fixed(const std::string& id) const;
  void remember(const std::string& id, FindingStatus status, const Night& night);

 private:
  struct Memory {
    FindingStatus last = FindingStatus::kNew;
    bool was_flaky = false;
    /// When a night that had it as an alarm first came to its end.
    int64_t reported = INT64_MAX;
  };

  /// An alarm goes on until a night that had it has finished before this one began.
  std::optional<FindingStatus> open_alarm(const std::string& id) const;

  Marks marks_;
  std::map<std::string, Memory> findings_;
  int64_t started_ = INT64_MAX - 1;
};

}  // namespace gradfuzz
