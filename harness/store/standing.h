#pragma once

#include <map>
#include <string>

#include "harness/corpus.h"
#include "harness/store/history.h"

namespace gradfuzz {

/// What one run saw of a finding. Where the runs of a night differ, the greatest counts.
enum class Result : uint8_t { kPasses, kFails, kFlaky };
std::string_view name_of(Result result);

/// What the nights before some night say of an engine's findings.
class Past {
 public:
  explicit Past(Marks marks) : marks_(std::move(marks)) {}
  /// All of the history before the night with this label.
  Past(Marks marks, const EngineHistory& history, const std::string& night);

  /// The one rule for a finding's status. `novelty` is what the corpus says of it.
  Standing standing(const Identity& identity, const std::string& id, Result result,
                    Novelty novelty) const;
  bool is_fixed(const std::string& id) const;
  void remember(const std::string& id, Standing standing);

 private:
  struct Memory {
    Standing last = Standing::kNew;
    bool was_flaky = false;
  };

  Marks marks_;
  std::map<std::string, Memory> findings_;
};

}  // namespace gradfuzz
