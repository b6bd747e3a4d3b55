#pragma once

#include <map>
#include <string>

#include "harness/store/history.h"
#include "harness/triage/corpus.h"

namespace gradfuzz {

/// What one run saw of a finding. Where the runs of a night differ, the greatest counts.
enum class Result : uint8_t { kPasses, kFails, kFlaky };
std::string_view name_of(Result result);

/// What the nights before some night say of an engine's findings.
class StatusTracker {
 public:
  explicit StatusTracker(Marks marks) : marks_(std::move(marks)) {}
  /// All of the history before the night with this label.
  StatusTracker(Marks marks, const EngineHistory& history, const std::string& night);

  /// The one rule for a finding's status. `novelty` is what the corpus says of it.
  FindingStatus status(const Identity& identity, const std::string& id, Result result,
                       Novelty novelty) const;
  bool is_fixed(const std::string& id) const;
  void remember(const std::string& id, FindingStatus status);

 private:
  struct Memory {
    FindingStatus last = FindingStatus::kNew;
    bool was_flaky = false;
  };

  Marks marks_;
  std::map<std::string, Memory> findings_;
};

}  // namespace gradfuzz
