#pragma once

#include <deque>

#include "harness/triage/corpus.h"
#include "harness/triage/known_bug.h"

namespace gradfuzz {

/// The bugs that a corpus knows in one engine's framework. A case of it speaks for its bug only
/// once a replay has shown that this engine gets it wrong as recorded. Any job may call it.
class CorpusBugs {
 public:
  CorpusBugs(const Corpus& corpus, const EngineInfo& engine);

  struct Match {
    /// A bug has regressed if its entry expects this very version to pass.
    Novelty novelty = Novelty::kNew;
    std::string entry;
    const KnownBug* bug = nullptr;
  };
  /// A wild access crashes in some processes only. So a crash may be a known bug that is on record
  /// with another defect, or the other way round, if the same case has that one in a new process.
  Match match(const Runner& runner, const Finding& finding);
  /// As far as can be told without running anything.
  bool may_explain(const Case& c, const Defect& defect) const;
  /// The bug behind a failure that has not been reduced, if it is one that an op, an update or the
  /// words of an error tell apart.
  const KnownBug* explaining(const Runner& runner, const Case& c, const Defect& defect);

 private:
  struct Form {
    const CorpusEntry* entry;
    /// Null for the entry's own case.
    const CorpusForm* form;
    /// The record that is nearest to this engine.
    std::optional<Defect> seen;
    Case c;
    /// With the culprits that are evident, and else with none.
    Precondition precondition;
    std::mutex mutex;
    /// By each stage at which it has been replayed.
    std::map<std::string, std::unique_ptr<KnownBug>> bugs;

    bool may_explain(const Case& failing, const Defect& defect) const;
  };

  void add(const CorpusEntry& entry, const CorpusForm* form);
  /// No record of the whole engine speaks for one of its stages.
  EngineInfo at_stage(const std::string& stage) const;
  /// Null if that stage of the engine does not have the bug as recorded.
  const KnownBug* replayed(const Runner& runner, Form& form, const std::string& stage) const;
  Match match_defect(const Runner& runner, const Finding& finding);
  bool names(const CorpusEntry& entry, const Finding& finding, const KnownBug& bug) const;

  EngineInfo engine_;
  std::deque<Form> forms_;
};

}  // namespace gradfuzz
