#include "harness/survey.h"

#include "harness/probe.h"

namespace gradfuzz {

SupportSurvey::SupportSurvey(const EngineInfo& engine, const std::filesystem::path& corpus,
                             const std::filesystem::path& store) {
  for (const std::filesystem::path* folder : {&corpus, &store}) {
    for (Support& record : support_records(*folder, engine)) {
      if (record.version == engine.version) {
        (folder == &corpus ? accepted_ : stored_) = std::move(record);
      } else if (is_older(record.version, engine.version) &&
                 (!older_ || is_older(older_->version, record.version))) {
        older_ = std::move(record);
      }
    }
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
  for (const std::optional<Support>* before : {&older_, &accepted_}) {
    if (!*before) continue;
    for (Finding& finding : lost_support(policy, engine, before->value(), now)) {
      const Identity& identity = finding.identity;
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
