#include "harness/triage/triage.h"

#include "harness/campaign/late_hang.h"
#include "harness/campaign/run_state.h"
#include "harness/report/report.h"
#include "harness/triage/recurrence.h"
#include "ops/format/json.h"

namespace gradfuzz {
namespace {

/// A finding that the corpus does not know is reduced this often, in case it is several bugs.
constexpr int64_t kFamiliarHits = 4;
/// For one reduction. With control flow, each can take ten seconds.
constexpr size_t kMostCompilations = 40;

}  // namespace

Triage::Triage(RunState& run)
    : run_(run),
      history_(read_history(run.store, run.campaign.marks, key_of(run.summary.engine)).at(0)),
      statuses_(run.campaign.marks, history_, run.journal->night()) {}

void Triage::replay_stored(const Runner& runner) {
  for (const Tracked& stored : history_.findings) {
    const Files files = run_.store.files(history_.key, stored.id);
    const Defect::Kind kind = stored.identity.kind;
    const bool was_fixed = statuses_.is_fixed(stored.id);
    std::optional<Result> result;
    CaseSequence sequence;
    Occurrence occurrence{.finding = {.identity = stored.identity, .defect = {kind}},
                          .stored = files.at("finding.json")};
    try {
      sequence = sequence_of(files);
      result = replay(runner, sequence, kind, was_fixed);
      occurrence.finding.defect.message =
          parse_json(occurrence.stored)["defect"].value("message", "");
    } catch (const InvalidCase& error) {
      run_.notice(fmt::format("cannot replay {}: {}", stored.id, error.what()));
    }
    // What was fixed long ago is still replayed, but is no news.
    if (!result || (was_fixed && result == Result::kPasses)) continue;
    const Corpus::Match match = run_.corpus.match(stored.identity, sequence.last, runner);
    occurrence.novelty = match.novelty;
    occurrence.entry = match.entry;
    occurrence.result = *result;
    occurrence.status = statuses_.status(stored.identity, stored.id, *result, match.novelty);
    occurrence.files = run_.journal->note(occurrence);
    const std::scoped_lock lock(run_.mutex);
    if (is_alarm(occurrence.status)) run_.campaign.on_finding(occurrence);
    run_.summary.findings[stored.id] = std::move(occurrence);
  }
  // A known bug may have left the worker in any state.
  if (!history_.findings.empty()) runner.engine().restart();
}

bool Triage::has_failed(const Identity& identity) const {
  const std::scoped_lock lock(run_.mutex);
  const auto found = run_.summary.findings.find(identity.id());
  return found != run_.summary.findings.end() && found->second.result != Result::kPasses;
}

std::optional<std::string> Triage::attribute(const Runner& runner, const Failure& failure,
                                             const ProgramFindings& met) {
  // Those of the batch's start keep the result the same at any number of jobs. On an engine that
  // compiles, that would cost minutes of reducing one bug again, so there the newest count too.
  const auto candidates = [&] {
    const std::scoped_lock lock(run_.mutex);
    return runner.engine().info().compiles ? earlier_findings() : at_batch_start_;
  };
  const Defect::Kind kind = failure.defect.kind;
  std::optional<std::string> id =
      met.contains(kind) ? met.at(kind) : explain(runner, failure.c, failure.defect, candidates());
  if (!id) return std::nullopt;
  const std::scoped_lock lock(run_.mutex);
  run_.summary.findings.at(*id).absorb(
      {.hits = 1, .first_case = failure.number, .first_seconds = failure.seconds});
  return id;
}

std::optional<std::string> Triage::follow_up(const Runner& runner, const Failure& failure,
                                             bool is_late_hang) {
  const auto set_aside = [&] {
    return run_.store.save_case("unfinished", failure.c, run_.journal->seed(), failure.number)
        .string();
  };
  try {
    std::optional<Finding> finding =
        is_late_hang ? unreduced_hang(runner, failure.c, failure.defect)
                     : minimize(runner, failure.c, failure.defect, kMostCompilations);
    if (!finding) return std::nullopt;
    Corpus::Match match = run_.corpus.match(finding->identity, finding->minimized, runner);
    // A familiar finding has been confirmed already, and a fresh worker can take seconds.
    if (match.novelty != Novelty::kKnown && !has_failed(finding->identity)) {
      confirm_afresh(runner, *finding);
      if (auto caused = finding->flaky ? after_earlier_cases(runner, failure.c, failure.defect,
                                                             failure.earlier)
                                       : std::nullopt) {
        finding = std::move(caused);
        match = run_.corpus.match(finding->identity, finding->minimized, runner);
      }
    }
    std::string id = finding->identity.id();
    record(runner, {.finding = std::move(*finding),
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
    run_.notice("a failing case was not reduced yet; it is " + set_aside());
    throw;
  }
}

void Triage::record(const Runner& runner, Occurrence occurrence) {
  Finding& finding = occurrence.finding;
  const std::string id = finding.identity.id();
  occurrence.result = finding.flaky ? Result::kFlaky : Result::kFails;
  occurrence.status = statuses_.status(finding.identity, id, occurrence.result, occurrence.novelty);
  std::unique_lock lock(run_.mutex);
  const auto [place, is_first] = run_.summary.findings.try_emplace(id, occurrence);
  Occurrence& kept = place->second;
  if (!is_first && kept.result != Result::kPasses) return kept.absorb(occurrence);
  // If the stored case passes now, this one takes its place.
  kept = occurrence;
  lock.unlock();

  if (!finding.earlier.empty()) {
    trim_earlier_cases(runner, finding);
  } else if (finding.defect.kind != Defect::Kind::kLostSupport) {
    investigate(runner, finding);
  }
  const Store::Saved files =
      run_.journal->note(occurrence, files_of(finding, runner.engine(), run_.campaign.timeout));
  lock.lock();
  kept.finding = std::move(finding);
  kept.files = files;
  run_.campaign.on_finding(kept);
}

std::vector<EarlierFinding> Triage::earlier_findings() const {
  std::vector<EarlierFinding> found;
  for (const auto& [id, occurrence] : run_.summary.findings) {
    const Finding& finding = occurrence.finding;
    const bool familiar = occurrence.novelty == Novelty::kKnown || occurrence.hits >= kFamiliarHits;
    if (occurrence.result != Result::kPasses)
      found.push_back({finding.identity, {finding.defect.kind, finding.defect.message}, familiar});
  }
  return found;
}

}  // namespace gradfuzz
