#include "harness/support/survey.h"

#include <algorithm>

#include "harness/support/probe.h"

namespace gradfuzz {

SupportSurvey::SupportSurvey(const EngineInfo& engine, const std::filesystem::path& corpus,
                             const std::filesystem::path& store) {
  std::vector<Support> older;
  for (const std::filesystem::path* folder : {&corpus, &store}) {
    for (Support& record : support_records(*folder, engine)) {
      if (record.version == engine.version) {
        (folder == &corpus ? accepted_ : stored_) = std::move(record);
      } else if (is_older(record.version, engine.version)) {
        older.push_back(std::move(record));
      }
    }
    // A loss that was never accepted goes on being one in later versions.
    if (folder == &corpus && !older.empty()) older_ = {older.back()};
  }
  // A campaign with --ops or --dtype leaves a record of only those.
  std::ranges::stable_sort(older, is_older, &Support::version);
  Support newer;
  for (; !older.empty(); older.pop_back()) {
    Support& record = older_.emplace_back(older.back());
    for (auto& [name, form] : record.forms) {
      const Support::Form later = newer.form(name);
      for (const DType dtype : kFloatingTypes)
        form.has[dtype] &= ~(later.has[dtype] | later.lacks[dtype]);
    }
    newer.complete_from(older.back());
  }
}

Support SupportSurvey::take(const Policy& policy, Engine& engine, double patience) const {
  std::optional<Support> known = accepted_ ? accepted_ : stored_;
  if (known && stored_) known->complete_from(*stored_);
  return probe(policy, engine, known, patience);
}

std::vector<Occurrence> SupportSurvey::losses(const Policy& policy, Engine& engine,
                                              const Support& now) const {
  std::vector<Occurrence> lost;
  std::vector<Support> befores = older_;
  if (accepted_) befores.push_back(*accepted_);
  std::set<std::string> reported;
  for (const Support& before : befores) {
    for (auto& [mode, dtype, finding] : lost_support(policy, engine, before, now)) {
      const Identity& identity = finding.identity;
      if (!reported.insert(identity.id()).second) continue;
      Novelty novelty = Novelty::kNew;
      const Support::Form expected =
          accepted_ ? accepted_->form(identity.culprits[0]) : Support::Form();
      // A record has no line for a form that the engine does not declare.
      if (accepted_ && (expected.lacks.has(mode, dtype) || expected.has.in_any() == 0 ||
                        !accepted_->modes.contains(mode) || !accepted_->dtypes.contains(dtype)))
        novelty = Novelty::kKnown;
      if (expected.has.has(mode, dtype)) novelty = Novelty::kRegressed;
      lost.push_back({.finding = std::move(finding), .novelty = novelty, .hits = 1});
    }
  }
  return lost;
}

}  // namespace gradfuzz
