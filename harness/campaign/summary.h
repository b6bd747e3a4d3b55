#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "harness/campaign/op_coverage.h"
#include "harness/store/status.h"
#include "harness/store/store.h"
#include "harness/triage/corpus.h"
#include "harness/triage/finding.h"
#include "ops/ir/features.h"

namespace gradfuzz {

/// A finding, as one campaign met it.
struct Occurrence {
  Finding finding;
  /// What the corpus says of it, and the entry that it is known from.
  Novelty novelty = Novelty::kNew;
  std::string entry;
  /// The id of another finding whose bug explains it.
  std::string form_of;
  Result result = Result::kFails;
  FindingStatus status = FindingStatus::kNew;
  /// For a finding that was replayed, its `finding.json`.
  std::string stored;
  Store::Saved files;
  int64_t hits = 0;
  /// The lowest case number that hit it, and when the first hit had been reduced.
  uint64_t first_case = 0;
  double first_seconds = 0;
  /// The ids of the other forms of its bug that the campaign met too, which have folders of their
  /// own.
  std::vector<std::string> variants;
  /// Of those that are alarms.
  std::set<Severity> severities_of_variants;

  bool is_saved() const { return !files.case_file.empty(); }
  Seen seen() const {
    return {result, novelty, form_of.empty() ? std::vector<std::string>() : std::vector{form_of}};
  }
  void absorb(const Occurrence& other);
};

/// From this case on, the weights of these ops are divided by these numbers.
struct PolicyChange {
  uint64_t from_case = 0;
  std::map<std::string, int64_t> damping;
};

/// All that a campaign has counted.
struct Summary {
  EngineInfo engine;
  uint64_t seed = 0;
  std::string night;
  /// If it took up an unfinished run, the first case that this had not begun.
  std::optional<uint64_t> resumed_at;
  /// Whether the engine has started, and its support is known.
  bool has_begun = false;
  double seconds = 0;
  bool interrupted = false;
  /// Why the campaign ended early, if it did.
  std::string error;

  std::array<int64_t, 4> outcomes{};
  /// Failures that are left for the next run to reduce.
  int64_t set_aside = 0;
  /// Those, and interrupted ones, that no known bug could be behind.
  int64_t unexplained = 0;
  int64_t programs = 0;
  int64_t refusals = 0;
  int64_t needed_allowance = 0;
  /// The cases of which only the first-order part was judged, by what the engine lacks.
  std::map<std::string, int64_t> gaps;
  std::map<std::string, int64_t> inconclusive_reasons;
  std::map<std::string, int64_t> unsupported_reasons;
  std::array<int64_t, kFeatureCount> features{};
  std::map<Style, int64_t> styles;
  /// The cases that ran at a stage, in the place of the whole engine.
  int64_t screened = 0;

  int64_t by_exact = 0;
  int64_t by_differences = 0;
  int64_t by_libtorch = 0;
  int64_t libtorch_off = 0;
  int64_t oracle_faults = 0;
  /// The op, the point, and the engine's slope there as text.
  std::set<std::tuple<std::string, double, std::string>> kinks;

  std::map<std::string, Occurrence> findings;
  OpCoverage coverage;
  int candidates = 0;
  int64_t ancestors = 0;
  std::vector<PolicyChange> policies;

  void count(const Case& c, const Verdict& verdict);
  void note_kink(const Verdict& verdict);
  /// The id at the end of its chain of `form_of`.
  std::string root_of(std::string id) const;
  /// For each finding's id, that of the one which heads its bug's row.
  std::map<std::string, std::string> heads() const;
  /// Leaves one finding for each bug, with the hits of all its forms.
  void fold_variants();
  int64_t with(Outcome outcome) const { return outcomes.at(static_cast<size_t>(outcome)); }
  int64_t cases() const { return outcomes[0] + outcomes[1] + outcomes[2] + outcomes[3]; }
  /// The cases in which some number was held to an oracle, or that failed.
  int64_t compared() const { return with(Outcome::kPass) - refusals + with(Outcome::kFail); }
  /// The bugs that are new or have regressed, in some form that has one of these severities, or
  /// any.
  int64_t alarms(const std::set<Severity>& severities = {}) const;
};

std::string progress_line(const Summary& summary);
std::string announcement(const Occurrence& occurrence);
std::string to_text(const Summary& summary);
Json to_json(const Summary& summary);
/// Without the findings and the policies.
Json counts_to_json(const Summary& summary);

}  // namespace gradfuzz
