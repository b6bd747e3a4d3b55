#include "harness/casebook.h"

#include "engines/fit.h"
#include "harness/recurrence.h"
#include "harness/report.h"
#include "ops/json.h"

namespace gradfuzz {
namespace {

/// A finding that the corpus does not know is reduced this often, in case it is several bugs.
constexpr int64_t kFamiliarHits = 4;
/// For one reduction. With control flow, each can take ten seconds.
constexpr size_t kMostCompilations = 40;

Files files_for(const Examiner& examiner, const Finding& finding, double timeout) {
  const EngineInfo& engine = examiner.engine().info();
  const Claim claim = claim_for(finding.minimized, finding.defect, timeout, finding.flaky);
  // A worker cannot spell what it no longer declares.
  return files_of(finding, engine,
                  lacking(finding.minimized, engine).empty()
                      ? examiner.engine().reproducer(finding.minimized, claim)
                      : Reproducer{"repro.txt", claim.summary + "\n"});
}

}  // namespace

Casebook::Casebook(const Campaign& campaign, const Corpus& corpus, const Store& store,
                   Journal& journal, Summary& summary, std::mutex& mutex)
    : campaign_(campaign),
      corpus_(corpus),
      store_(store),
      journal_(journal),
      summary_(summary),
      mutex_(mutex),
      history_(read_history(store, campaign.marks, key_of(summary.engine)).at(0)),
      past_(campaign.marks, history_, journal.night()) {}

void Casebook::replay_stored(const Examiner& examiner) {
  for (const Tracked& stored : history_.findings) {
    const Files files = store_.files(history_.key, stored.id);
    const Defect::Kind kind = stored.identity.kind;
    const bool was_fixed = past_.is_fixed(stored.id);
    std::optional<Result> result;
    Scene scene;
    Sighting sighting{.finding = {.identity = stored.identity, .defect = {kind}},
                      .stored = files.at("finding.json")};
    try {
      scene = scene_of(files);
      result = replay(examiner, scene, kind, was_fixed);
      sighting.finding.defect.message = parse_json(sighting.stored)["defect"].value("message", "");
    } catch (const InvalidCase& error) {
      const std::scoped_lock lock(mutex_);
      campaign_.on_notice(fmt::format("cannot replay {}: {}", stored.id, error.what()));
    }
    // What was fixed long ago is still replayed, but is no news.
    if (!result || (was_fixed && result == Result::kPasses)) continue;
    const Corpus::Match match = corpus_.match(stored.identity, scene.last, examiner);
    sighting.novelty = match.novelty;
    sighting.entry = match.entry;
    sighting.result = *result;
    sighting.standing = past_.standing(stored.identity, stored.id, *result, match.novelty);
    sighting.files = journal_.note(sighting);
    const std::scoped_lock lock(mutex_);
    if (is_alarm(sighting.standing)) campaign_.on_finding(sighting);
    summary_.findings[stored.id] = std::move(sighting);
  }
  // A known bug may have left the worker in any state.
  if (!history_.findings.empty()) examiner.engine().restart();
}

bool Casebook::has_failed(const Identity& identity) const {
  const std::scoped_lock lock(mutex_);
  const auto found = summary_.findings.find(identity.id());
  return found != summary_.findings.end() && found->second.result != Result::kPasses;
}

std::optional<std::string> Casebook::follow_up(const Examiner& examiner, const Failure& failure) {
  const auto set_aside = [&] {
    return store_.save_case("unfinished", failure.c, journal_.seed(), failure.number).string();
  };
  try {
    std::optional<Finding> finding =
        minimize(examiner, failure.c, failure.defect, kMostCompilations);
    if (!finding) return std::nullopt;
    Corpus::Match match = corpus_.match(finding->identity, finding->minimized, examiner);
    // A familiar finding has been confirmed already, and a fresh worker can take seconds.
    if (match.novelty != Novelty::kKnown && !has_failed(finding->identity)) {
      confirm_afresh(examiner, *finding);
      if (auto caused = finding->flaky ? after_earlier_cases(examiner, failure.c, failure.defect,
                                                             failure.earlier)
                                       : std::nullopt) {
        finding = std::move(caused);
        match = corpus_.match(finding->identity, finding->minimized, examiner);
      }
    }
    std::string id = finding->identity.id();
    record(examiner, {.finding = std::move(*finding),
                      .novelty = match.novelty,
                      .entry = std::move(match.entry),
                      .hits = 1,
                      .first_case = failure.number,
                      .first_seconds = failure.seconds});
    return id;
  } catch (const EngineUnavailable& error) {
    throw EngineUnavailable(fmt::format("{}\nThe failing case that was being examined is {}",
                                        error.what(), set_aside()));
  } catch (const Interrupted&) {
    const std::string file = set_aside();
    const std::scoped_lock lock(mutex_);
    campaign_.on_notice("a failing case was not reduced yet; it is " + file);
    throw;
  }
}

void Casebook::count_hit(const std::string& id, const Failure& failure) {
  const std::scoped_lock lock(mutex_);
  summary_.findings.at(id).absorb(
      {.hits = 1, .first_case = failure.number, .first_seconds = failure.seconds});
}

void Casebook::record(const Examiner& examiner, Sighting sighting) {
  Finding& finding = sighting.finding;
  const std::string id = finding.identity.id();
  sighting.result = finding.flaky ? Result::kFlaky : Result::kFails;
  sighting.standing = past_.standing(finding.identity, id, sighting.result, sighting.novelty);
  std::unique_lock lock(mutex_);
  const auto [place, is_first] = summary_.findings.try_emplace(id, sighting);
  Sighting& kept = place->second;
  if (!is_first && kept.result != Result::kPasses) return kept.absorb(sighting);
  // If the stored case passes now, this one takes its place.
  kept = sighting;
  lock.unlock();

  if (!finding.earlier.empty()) {
    trim_earlier_cases(examiner, finding);
  } else if (finding.defect.kind != Defect::Kind::kLostSupport) {
    investigate(examiner, finding);
  }
  const Store::Saved files =
      journal_.note(sighting, files_for(examiner, finding, campaign_.timeout));
  lock.lock();
  kept.finding = std::move(finding);
  kept.files = files;
  campaign_.on_finding(kept);
}

std::vector<Precedent> Casebook::precedents() const {
  std::vector<Precedent> found;
  for (const auto& [id, sighting] : summary_.findings) {
    const Finding& finding = sighting.finding;
    const bool familiar = sighting.novelty == Novelty::kKnown || sighting.hits >= kFamiliarHits;
    if (sighting.result != Result::kPasses)
      found.push_back({finding.identity, {finding.defect.kind, finding.defect.message}, familiar});
  }
  return found;
}

}  // namespace gradfuzz
