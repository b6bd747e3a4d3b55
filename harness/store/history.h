#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/store/marks.h"
#include "harness/triage/identity.h"
#include "oracles/verdict/manner.h"

/// What a store's runs add up to. It is derived each time, so it does not depend on the order in
/// which runs were written or merged.
namespace gradfuzz {

class Store;

enum class FindingStatus : uint8_t { kNew, kKnown, kRegressed, kFlaky, kFixed };
inline constexpr int kFindingStatusCount = 5;
std::string_view name_of(FindingStatus status);
/// Only these fail a night.
inline bool is_alarm(FindingStatus status) {
  return status == FindingStatus::kNew || status == FindingStatus::kRegressed;
}

/// One campaign on one engine, with all its shards and resumptions.
struct Night {
  std::string label;
  std::string version;
  /// Milliseconds since 1970, in UTC.
  int64_t started = 0;
  int64_t updated = 0;
  /// Summed over its runs.
  double seconds = 0;
  /// Passed, failed, inconclusive and unsupported.
  std::array<int64_t, 4> outcomes{};
  int64_t compared = 0;
  /// The most that any of its runs had: ops compared at first and at second order, and
  /// combinations.
  std::array<int64_t, 2> ops{};
  int64_t combinations = 0;
  /// The shards, as `I/N`, that are absent or did not come to their end.
  std::vector<std::string> unfinished;
  std::vector<std::string> runs;

  int64_t cases() const { return outcomes[0] + outcomes[1] + outcomes[2] + outcomes[3]; }
  /// When it came to its end. That is never, if a part of it did not.
  int64_t ended() const { return unfinished.empty() ? updated : INT64_MAX; }
};

struct Observation {
  /// Its position among the engine's nights.
  int32_t night = 0;
  FindingStatus status = FindingStatus::kNew;
  /// Generated cases that hit it. A replay is none.
  int64_t hits = 0;
};

struct Tracked {
  std::string id;
  Identity identity;
  /// Its name in the store's `findings/`, which no other finding of any engine has.
  std::string folder;
  /// Oldest first, for the nights that hit it or could replay it. Empty if only `reduce` saved it.
  std::vector<Observation> observations;
  /// The first and last version on which it failed.
  std::string first_version;
  std::string last_version;
  std::string corpus_entry;
  Severity severity = Severity::kSilent;
  /// The id of the finding whose bug explained it when it last failed.
  std::string form_of;
  /// The id of the finding that has the row of its bug in lists, unless it has that itself.
  std::string variant_of;
  std::optional<Mark> mark;

  FindingStatus status() const {
    return observations.empty() ? FindingStatus::kKnown : observations.back().status;
  }
  /// Whether that night was the first to see it as it saw it: new, regressed, or just fixed.
  bool changed_on(int32_t night) const;
};

struct EngineHistory {
  /// The engine's name, and `@cuda` or another device after it. The store keys all by this.
  std::string key;
  /// Oldest first. Empty if the engine has only findings that `reduce` saved.
  std::vector<Night> nights;
  /// The worst first, and then by id.
  std::vector<Tracked> findings;

  /// Whether it is new or regressed, and no night had finished saying so when the last one began.
  bool alarms(const Tracked& finding) const {
    if (!is_alarm(finding.status())) return false;
    const Night& night = nights[finding.observations.back().night];
    return &night == &nights.back() || night.ended() > nights.back().started;
  }
};

/// By key. If `only` is not empty, just that engine's.
std::vector<EngineHistory> read_history(const Store& store, const Marks& marks,
                                        const std::string& only = "");

/// As `findings --json` lists it, without its observations. Paths start with `store`.
Json to_json(const Tracked& finding, const EngineHistory& engine, const Store& store);

}  // namespace gradfuzz
