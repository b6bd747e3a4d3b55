#pragma once

#include <filesystem>

#include "harness/campaign/summary.h"
#include "harness/support/support.h"

namespace gradfuzz {

/// Finds out what an engine supports, beside what a corpus and a store have on record.
class SupportSurvey {
 public:
  SupportSurvey(const EngineInfo& engine, const std::filesystem::path& corpus,
                const std::filesystem::path& store);

  bool is_on_record() const { return accepted_ || stored_; }
  /// `patience` is as for `probe`.
  Support take(const Policy& policy, Engine& engine, double patience = 1) const;
  /// What an older version had, or what the corpus expects of this one, and is now gone. A
  /// loss is known once the corpus's record of this version has it.
  std::vector<Occurrence> losses(const Policy& policy, Engine& engine, const Support& now) const;

 private:
  std::optional<Support> accepted_;
  std::optional<Support> stored_;
  /// For each form, mode and type the newest older record, and the corpus's newest older record
  /// whole.
  std::vector<Support> older_;
};

}  // namespace gradfuzz
