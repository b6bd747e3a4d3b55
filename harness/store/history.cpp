#include "harness/store/history.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "harness/store/database.h"
#include "harness/store/files.h"
#include "harness/store/rows.h"
#include "harness/store/status.h"
#include "harness/store/store.h"
#include "harness/triage/finding.h"
#include "ops/format/json.h"

namespace gradfuzz {
namespace {

using Row = Database::Row;

template <class Enum>
Enum named(const std::string& name) {
  if (const std::optional<Enum> found = enum_named<Enum>(name, 3)) return *found;
  reject("the store has a sighting that says {}", compact(name));
}

std::vector<Night> read_nights(Database& database, const std::string& engine) {
  std::vector<Night> nights;
  std::map<std::string, size_t> by_label;
  // For each night and number of shards, whether each shard's last run came to its end.
  std::map<std::pair<size_t, int64_t>, std::map<int64_t, bool>> shards;
  const auto add = [&](const Row& run) {
    const auto [place, is_new] = by_label.try_emplace(run.text(1), nights.size());
    if (is_new) nights.push_back({.label = run.text(1), .started = run.integer(3)});
    Night& night = nights[place->second];
    night.runs.push_back(run.text(0));
    night.version = run.text(2);
    night.updated = std::max(night.updated, run.integer(16));
    night.seconds += run.real(4);
    for (int i = 0; i < 4; ++i) night.outcomes.at(i) += run.integer(5 + i);
    night.compared += run.integer(9);
    for (int i = 0; i < 2; ++i) night.ops.at(i) = std::max(night.ops.at(i), run.integer(10 + i));
    night.combinations = std::max(night.combinations, run.integer(12));
    shards[{place->second, run.integer(14)}][run.integer(13)] = run.integer(15) != 0;
  };
  database.each(
      "SELECT id, night, version, started, seconds, passed, failed, inconclusive, unsupported, "
      "compared, first_order_ops, second_order_ops, combinations, shard, shards, finished, updated "
      "FROM runs WHERE engine = ? ORDER BY started, id",
      add, engine);
  constexpr size_t kMostListed = 1000;
  for (const auto& [key, finished] : shards) {
    std::vector<std::string>& unfinished = nights[key.first].unfinished;
    for (int64_t shard = 0; shard < key.second && unfinished.size() < kMostListed; ++shard) {
      if (!finished.contains(shard) || !finished.at(shard))
        unfinished.push_back(fmt::format("{}/{}", shard, key.second));
    }
  }
  return nights;
}

void observe(Database& database, EngineHistory& engine, const Marks& marks) {
  std::unordered_map<std::string, Tracked*> by_id;
  for (Tracked& finding : engine.findings) by_id[finding.id] = &finding;
  StatusTracker tracker(marks);
  std::map<Tracked*, std::vector<std::string>> parents;
  for (int32_t number = 0; number < std::ssize(engine.nights); ++number) {
    const Night& night = engine.nights[number];
    std::map<Tracked*, std::pair<Seen, int64_t>> tonight;
    const auto add = [&](const Row& row) {
      const auto found = by_id.find(row.text(0));
      if (found == by_id.end()) return;
      Tracked& finding = *found->second;
      auto& [seen, hits] = tonight[&finding];
      seen.result = std::max(seen.result, named<Result>(row.text(1)));
      seen.novelty = std::max(seen.novelty, named<Novelty>(row.text(2)));
      hits += row.integer(3);
      if (std::string entry = row.text(4); !entry.empty()) finding.corpus_entry = std::move(entry);
      if (seen.result == Result::kPasses) return;
      finding.form_of = row.text(5);
      if (!finding.form_of.empty()) seen.parents.push_back(finding.form_of);
      // A night of the first release reads as it did then, when names decided.
      for (const Identity& general :
           row.integer(6) != 0 ? finding.identity.generalizations() : std::vector<Identity>())
        seen.parents.push_back(general.id());
      parents[&finding] = seen.parents;
    };
    for (const std::string& run : night.runs)
      database.each(
          "SELECT id, result, novelty, hits, entry, form_of, form_of IS NULL FROM sightings WHERE "
          "run = ?",
          add, run);
    tracker.begin(night);
    for (const auto& [finding, counted] : tonight) {
      finding->observations.push_back(
          {number, tracker.status(finding->id, counted.first), counted.second});
      if (counted.first.result == Result::kPasses) continue;
      if (finding->first_version.empty()) finding->first_version = night.version;
      finding->last_version = night.version;
    }
    for (const auto& item : tonight) tracker.remember(item.first->id, item.first->status(), night);
  }
  std::vector<RowMember> members;
  for (Tracked& finding : engine.findings) {
    const auto is_there = [&](const std::string& id) {
      return id != finding.id && by_id.contains(id);
    };
    const auto parent = std::ranges::find_if(parents[&finding], is_there);
    members.push_back({finding.id, parent != parents[&finding].end() ? *parent : "",
                       finding.corpus_entry, finding.status() == FindingStatus::kFixed,
                       engine.alarms(finding), finding.severity, finding.identity.triggers.size()});
  }
  for (const auto& [id, head] : heads_of_rows(members))
    by_id.at(id)->variant_of = head == id ? "" : head;
}

/// A damaged file must not cost the whole history, and counts as the worst.
Severity severity_in(const std::string& finding_json) {
  try {
    return finding_from_json(parse_json(finding_json, /*check_keys=*/false)).severity();
  } catch (const InvalidCase&) {
    return Severity::kSilent;
  }
}

}  // namespace

std::string_view name_of(FindingStatus status) {
  constexpr std::array kNames = {"new", "known", "regressed", "flaky", "fixed"};
  return kNames.at(static_cast<size_t>(status));
}

std::string_view name_of(Result result) {
  constexpr std::array kNames = {"passes", "fails", "flaky"};
  return kNames.at(static_cast<size_t>(result));
}

StatusTracker::StatusTracker(Marks marks, const EngineHistory& history, const std::string& night)
    : StatusTracker(std::move(marks)) {
  const auto own = std::ranges::find(history.nights, night, &Night::label);
  if (own != history.nights.end()) begin(*own);
  for (const Tracked& finding : history.findings) {
    for (const Observation& observation : finding.observations) {
      if (observation.night < own - history.nights.begin())
        remember(finding.id, observation.status, history.nights[observation.night]);
    }
  }
}

std::optional<FindingStatus> StatusTracker::open_alarm(const std::string& id) const {
  const auto found = findings_.find(id);
  const bool is_open = found != findings_.end() && is_alarm(found->second.last) &&
                       found->second.reported > started_ && !marks_.contains(id);
  return is_open ? std::optional(found->second.last) : std::nullopt;
}

FindingStatus StatusTracker::status(const std::string& id, const Seen& seen) const {
  using enum FindingStatus;
  if (seen.result == Result::kPasses) return kFixed;
  const auto found = findings_.find(id);
  const bool was_flaky = found != findings_.end() && found->second.was_flaky;
  // What comes and goes may well pass a night's replays, and is not back when it fails again.
  if (seen.result == Result::kFlaky || (was_flaky && is_fixed(id))) return kFlaky;
  if (is_fixed(id)) return kRegressed;
  if (found != findings_.end()) {
    const std::optional<FindingStatus> open = open_alarm(id);
    return open == kNew && seen.novelty == Novelty::kKnown ? kKnown : open.value_or(kKnown);
  }
  const auto is_familiar = [&](const std::string& other) {
    return findings_.contains(other) ? !is_fixed(other) && !open_alarm(other)
                                     : marks_.contains(other);
  };
  if (seen.novelty == Novelty::kKnown || marks_.contains(id) ||
      std::ranges::any_of(seen.parents, is_familiar))
    return kKnown;
  return seen.novelty == Novelty::kRegressed ? kRegressed : kNew;
}

bool StatusTracker::is_fixed(const std::string& id) const {
  const auto found = findings_.find(id);
  return found != findings_.end() && found->second.last == FindingStatus::kFixed;
}

void StatusTracker::remember(const std::string& id, FindingStatus status, const Night& night) {
  Memory& memory = findings_[id];
  const int64_t before = is_alarm(memory.last) ? memory.reported : INT64_MAX;
  memory = {status, memory.was_flaky || status == FindingStatus::kFlaky,
            std::min(before, night.ended())};
}

bool Tracked::changed_on(int32_t night) const {
  const auto found = std::ranges::lower_bound(observations, night, {}, &Observation::night);
  if (found == observations.end() || found->night != night) return false;
  return is_alarm(found->status) ||
         (found->status == FindingStatus::kFixed &&
          (found == observations.begin() || found[-1].status != FindingStatus::kFixed));
}

std::vector<EngineHistory> read_history(const Store& store, const Marks& marks,
                                        const std::string& only) {
  Database& database = store.database();
  std::vector<EngineHistory> engines;
  database.snapshot([&] {
    database.each("SELECT engine FROM runs UNION SELECT engine FROM findings ORDER BY 1",
                  [&](const Row& row) {
                    if (only.empty() || only == row.text(0)) engines.push_back({row.text(0)});
                  });
    for (EngineHistory& engine : engines) {
      engine.nights = read_nights(database, engine.key);
      const auto add = [&](const Row& row) {
        Tracked finding{row.text(0), identity_from_json(parse_json(row.text(1))),
                        as_file_name(row.text(2))};
        if (marks.contains(finding.id)) finding.mark = marks.at(finding.id);
        finding.severity = severity_in(row.text(3));
        engine.findings.push_back(std::move(finding));
      };
      database.each(
          "SELECT id, identity, folder, content FROM findings JOIN files USING (engine, id) WHERE "
          "engine = ? AND name = 'finding.json' ORDER BY id",
          add, engine.key);
      std::ranges::stable_sort(engine.findings, {}, &Tracked::severity);
      observe(database, engine, marks);
    }
  });
  return engines;
}

Json to_json(const Tracked& finding, const EngineHistory& engine, const Store& store) {
  Json json = {{"id", finding.id},
               {"engine", engine.key},
               {"status", name_of(finding.status())},
               {"severity", name_of(finding.severity)},
               {"title", finding.identity.text()}};
  json.update(to_json(finding.identity));
  int64_t hits = 0;
  for (const Observation& observation : finding.observations) {
    hits += observation.hits;
    if (observation.status == FindingStatus::kFixed) continue;
    json.emplace("first_night", engine.nights[observation.night].label);
    json["last_night"] = engine.nights[observation.night].label;
  }
  const Store::Saved paths = store.paths(engine.key, finding.id);
  json.update({{"first_version", finding.first_version},
               {"last_version", finding.last_version},
               {"hits", hits},
               {"case", paths.case_file.string()},
               {"repro", paths.reproducer.string()},
               {"report", paths.report.string()}});
  if (!finding.corpus_entry.empty()) json["corpus_entry"] = finding.corpus_entry;
  if (!finding.variant_of.empty()) json["variant_of"] = finding.variant_of;
  if (const std::optional<Mark>& mark = finding.mark) {
    json["mark"] = {{"as", mark->duplicate_of.empty() ? "accepted" : "duplicate"},
                    {"duplicate_of", mark->duplicate_of},
                    {"link", mark->link},
                    {"note", mark->note}};
  }
  return json;
}

}  // namespace gradfuzz
