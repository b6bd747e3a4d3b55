#include "harness/survey.h"

#include <algorithm>

#include "harness/probe.h"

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
  // A campaign with --ops leaves a record of only those.
  std::ranges::stable_sort(older, is_older, &Support::version);
  std::set<std::string> covered;
  for (; !older.empty(); older.pop_back()) {
    std::erase_if(older.back().forms,
                  [&](const auto& item) { return !covered.insert(item.first).second; });
    older_.push_back(std::move(older.back()));
  }
}

Support SupportSurvey::take(const Policy& policy, Engine& engine) const {
  std::optional<Support> known = accepted_ ? accepted_ : stored_;
  if (known && stored_ && stored_->offered == known->offered)
    known->forms.insert(stored_->forms.begin(), stored_->forms.end());
  return probe(policy, engine, known);
}

std::vector<Sighting> SupportSurvey::losses(const Policy& policy, Engine& engine,
                                            const Support& now) const {
  std::vector<Sighting> lost;
  std::vector<Support> befores = older_;
  if (accepted_) befores.push_back(*accepted_);
  std::set<std::string> reported;
  for (const Support& before : befores) {
    for (Finding& finding : lost_support(policy, engine, before, now)) {
      const Identity& identity = finding.identity;
      if (!reported.insert(identity.id()).second) continue;
      Novelty novelty = Novelty::kNew;
      if (accepted_) {
        const bool expected = accepted_->has(identity.culprits[0], identity.triggers[0]);
        novelty = expected ? Novelty::kRegressed : Novelty::kKnown;
      }
      lost.push_back({.finding = std::move(finding), .novelty = novelty, .hits = 1});
    }
  }
  return lost;
}

}  // namespace gradfuzz
