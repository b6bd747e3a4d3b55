#include "harness/triage/triage.h"

#include <algorithm>
#include <ranges>

#include "engines/protocol/fit.h"
#include "harness/campaign/late_hang.h"
#include "harness/campaign/run_state.h"
#include "harness/report/report.h"
#include "harness/triage/defect_json.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/stages.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {
namespace {

using Kind = Defect::Kind;

/// A finding that the corpus does not know is reduced this often, in case it is several bugs.
constexpr int64_t kFamiliarHits = 4;
/// One failure in this many is reduced whatever explains it, as a check on the shortcut.
constexpr uint64_t kShortcutAudit = 31;
/// For one reduction. Its last passes would take hundreds of compilations to gain little.
constexpr double kSecondsOfCompiling = 150;
constexpr int kMostBugsInOneCase = 3;

/// Whether its case is minimal, and fails by itself.
bool is_evidence(const Finding& finding) {
  const std::vector<std::string>& triggers = finding.identity.triggers;
  return finding.identity.kind != Kind::kLostSupport &&
         std::ranges::count(triggers, "not-reduced") == 0 &&
         std::ranges::count(triggers, "earlier-cases") == 0;
}

ReductionOptions until(Triage::Deadline deadline) {
  return {kSecondsOfCompiling, [deadline](const Case& best) {
            if (std::chrono::steady_clock::now() >= deadline) throw OutOfTime(best);
          }};
}

Occurrence occurrence_of(Finding finding, const Triage::Failure& failure) {
  Occurrence occurrence{.hits = failure.number ? 1 : 0,
                        .first_case = failure.number.value_or(0),
                        .first_seconds = failure.seconds};
  occurrence.finding = std::move(finding);
  return occurrence;
}

}  // namespace

Triage::Triage(RunState& run)
    : run_(run),
      history_(read_history(run.store, run.campaign.marks, key_of(run.summary.engine)).at(0)),
      statuses_(run.campaign.marks, history_, run.journal->night()),
      corpus_(run.corpus, run.summary.engine),
      backlog_(run.store, run.summary.engine) {}

std::vector<Triage::Failing> Triage::failing() const {
  std::vector<Failing> found;
  for (const auto& [id, bug] : bugs_) {
    const Occurrence& occurrence = run_.summary.findings.at(id);
    found.push_back({id, bug, !is_alarm(occurrence.status) || occurrence.hits >= kFamiliarHits});
  }
  return found;
}

std::vector<Triage::Failing> Triage::failing_now() const {
  const std::scoped_lock lock(run_.mutex);
  return failing();
}

std::string Triage::root_of(const std::string& id) const { return run_.summary.root_of(id); }

const KnownBug* Triage::place(const Runner& runner, Occurrence& occurrence) {
  const Finding& finding = occurrence.finding;
  if (finding.identity.kind == Kind::kLostSupport) return nullptr;
  CorpusBugs::Match match = corpus_.match(runner, finding);
  occurrence.novelty = match.novelty;
  occurrence.entry = std::move(match.entry);
  if (match.bug != nullptr || !occurrence.form_of.empty()) return match.bug;
  for (const Failing& other : failing_now()) {
    if (!other.bug->explains(runner, finding)) continue;
    const std::scoped_lock lock(run_.mutex);
    occurrence.form_of = root_of(other.id);
    occurrence.novelty = run_.summary.findings.at(other.id).novelty;
    occurrence.entry = run_.summary.findings.at(other.id).entry;
    return other.bug.get();
  }
  return nullptr;
}

void Triage::replay_stored(const Runner& runner) {
  // A bug's own finding comes before its forms, and the plainer before the more particular.
  std::vector<Tracked> stored = history_.findings;
  std::ranges::stable_sort(stored, {}, [](const Tracked& one) {
    return std::pair(!one.form_of.empty(),
                     one.identity.triggers.size() + one.identity.culprits.size());
  });
  std::vector<std::pair<Case, Defect>> changed;
  for (const Tracked& one : stored) {
    const Files files = run_.store.files(history_.key, one.id);
    const bool was_fixed = statuses_.is_fixed(one.id);
    Occurrence occurrence{.stored = files.at("finding.json")};
    Finding& finding = occurrence.finding;
    std::optional<Replay> replayed;
    try {
      finding = finding_from_json(parse_json(occurrence.stored));
      stored_[one.id] = finding.defect;
      const CaseSequence sequence = sequence_of(files);
      finding.minimized = fitted(sequence.last, runner.engine().info());
      replayed = replay(runner, sequence, one.identity.kind, was_fixed);
    } catch (const InvalidCase& error) {
      run_.notice(fmt::format("cannot replay {}: {}", one.id, error.what()));
    }
    // What was fixed long ago is still replayed, but is no news.
    if (!replayed || (was_fixed && replayed->result == Result::kPasses)) continue;
    occurrence.result = replayed->result;
    if (std::optional<Defect>& now = replayed->defect; now && is_evidence(finding)) {
      finding.defect.varies |= now->varies || replayed->result == Result::kFlaky;
      if (!repeats(*now, finding.defect)) {
        stored_[one.id].reset();
        changed.emplace_back(finding.minimized, *now);
        continue;
      }
      now->varies = finding.defect.varies;
      finding.defect = *now;
      // Only this thread runs yet.
      if (bugs_.contains(one.form_of)) occurrence.form_of = one.form_of;
      place(runner, occurrence);
    } else if (replayed->result != Result::kPasses) {
      occurrence.entry = one.corpus_entry;
    }
    occurrence.status = statuses_.status(one.id, occurrence.seen());
    occurrence.files = run_.journal->note(occurrence);
    const std::scoped_lock lock(run_.mutex);
    if (is_alarm(occurrence.status)) run_.campaign.on_finding(occurrence);
    if (replayed->defect && is_evidence(finding))
      bugs_[one.id] = std::make_shared<KnownBug>(finding, runner.engine().info());
    run_.summary.findings[one.id] = std::move(occurrence);
  }
  for (const auto& [c, defect] : changed)
    reduce(runner, {c, defect, std::nullopt, run_.elapsed(), {}}, {kSecondsOfCompiling});
  // A known bug may have left the worker in any state.
  if (!stored.empty()) runner.engine().restart();
}

void Triage::count_hit(const std::string& id, const Failure& failure) {
  if (!failure.number) return;
  const std::scoped_lock lock(run_.mutex);
  run_.summary.findings.at(id).absorb(
      {.hits = 1, .first_case = *failure.number, .first_seconds = failure.seconds});
}

std::optional<std::string> Triage::attribute(const Runner& runner, const Failure& failure) {
  // Where each step of a reduction costs a compilation or a new worker, one hit is enough.
  const bool is_costly = runner.engine().info().compiles || !failure.number ||
                         failure.defect.kind == Kind::kCrash || failure.defect.kind == Kind::kHang;
  if (!is_costly && *failure.number % kShortcutAudit == 0) return std::nullopt;
  // Those of the batch's start keep the result the same at any number of jobs. Where reducing is
  // costly, that would mean minutes for one bug again, so there the newest count too.
  const std::vector<Failing> candidates = [&] {
    const std::scoped_lock lock(run_.mutex);
    return is_costly ? failing() : at_batch_start_;
  }();
  for (const Failing& one : candidates) {
    if (!(is_costly || one.is_familiar) || !one.bug->explains(runner, failure.c, failure.defect))
      continue;
    count_hit(one.id, failure);
    return one.id;
  }
  return runner.engine().info().compiles ? attribute_to_corpus(runner, failure) : std::nullopt;
}

std::optional<std::string> Triage::attribute_to_corpus(const Runner& runner,
                                                       const Failure& failure) {
  const KnownBug* bug = corpus_.explaining(runner, failure.c, failure.defect);
  std::optional<Finding> finding =
      bug != nullptr ? minimize(runner, bug->minimized(), bug->defect(), {.keeps_case = true})
                     : std::nullopt;
  if (!finding) return std::nullopt;
  finding->original = on_whole_engine(failure.c);
  Occurrence occurrence = occurrence_of(std::move(*finding), failure);
  if (place(runner, occurrence) == nullptr) return std::nullopt;
  return record(runner, std::move(occurrence));
}

bool Triage::may_be_known(const Failure& failure) const {
  return corpus_.may_explain(failure.c, failure.defect) ||
         std::ranges::any_of(failing_now(), [&](const Failing& one) {
           return one.bug->may_explain(failure.c, failure.defect);
         });
}

void Triage::set_aside(const std::filesystem::path& file, const Case& best,
                       const Failure& failure) {
  Backlog::keep(file, best);
  const bool is_explained = may_be_known(failure);
  const std::scoped_lock lock(run_.mutex);
  ++run_.summary.set_aside;
  run_.summary.unexplained += is_explained ? 0 : 1;
}

Triage::FollowUp Triage::follow_up(const Runner& runner, const Failure& failure, Deadline deadline,
                                   bool is_late_hang) {
  const std::filesystem::path file = backlog_.file_for(run_.journal->seed(), *failure.number);
  try {
    const ReductionOptions options = until(deadline);
    if (!is_late_hang) options.on_step(failure.c);
    return {reduce(runner, failure, options, 1, is_late_hang)};
  } catch (const OutOfTime& late) {
    set_aside(file, late.best, failure);
    return {.is_set_aside = true};
  } catch (const EngineUnavailable& error) {
    Backlog::keep(file, failure.c);
    throw EngineUnavailable(fmt::format("{}\nThe failing case that was being examined is {}",
                                        error.what(), file.string()));
  } catch (const Interrupted&) {
    Backlog::keep(file, failure.c);
    run_.notice("a failing case was not reduced yet; it is " + file.string());
    throw;
  }
}

void Triage::take_up_backlog(const Runner& runner, Deadline deadline) {
  bool had_all_time = true;
  for (const std::filesystem::path& file : backlog_.files(run_.campaign.order.shard)) {
    if (std::chrono::steady_clock::now() >= deadline) {
      const std::scoped_lock lock(run_.mutex);
      ++run_.summary.set_aside;
      continue;
    }
    Case c;
    try {
      c = renamed(fitted(load_case(file), runner.engine().info()));
    } catch (const InvalidCase& error) {
      run_.notice(fmt::format("cannot go on with {}: {}", file.string(), error.cause()));
      continue;
    }
    if (const std::optional<Defect> defect = runner.judge(c, Effort::kSuspects).defect) {
      const std::deque<Case> none;
      const Failure failure{c, *defect, std::nullopt, run_.elapsed(), none};
      try {
        if (!attribute(runner, failure)) reduce(runner, failure, until(deadline));
      } catch (const OutOfTime& late) {
        if (!had_all_time || fingerprint(late.best) != fingerprint(c)) {
          set_aside(file, late.best, failure);
          continue;
        }
        // No later run of this length would get further.
        reduce(runner, failure, {.keeps_case = true});
      }
    }
    Backlog::finish(file);
    had_all_time = false;
  }
}

std::optional<std::string> Triage::reduce(const Runner& runner, const Failure& failure,
                                          const ReductionOptions& options, int depth,
                                          bool is_late_hang) {
  std::optional<Finding> finding = is_late_hang
                                       ? unreduced_hang(runner, failure.c, failure.defect)
                                       : minimize(runner, failure.c, failure.defect, options);
  if (!finding) return std::nullopt;
  Occurrence occurrence = occurrence_of(std::move(*finding), failure);
  const KnownBug* known = place(runner, occurrence);
  // A known bug has been confirmed already, and a fresh worker can take seconds.
  if (known == nullptr) {
    confirm_afresh(runner, occurrence.finding);
    if (auto caused = occurrence.finding.flaky
                          ? after_earlier_cases(runner, failure.c, failure.defect, failure.earlier)
                          : std::nullopt)
      occurrence.finding = std::move(*caused);
  }
  std::string id = record(runner, std::move(occurrence));
  // The reduction may have left another bug behind, which must not hide behind a known one.
  const bool looks_further = known != nullptr && depth < kMostBugsInOneCase &&
                             !is_compiled(failure.c, runner.engine().info());
  if (const std::optional<Case> rest = looks_further ? known->repaired(failure.c) : std::nullopt;
      rest && runner.judge_if_valid(*rest).defect) {
    const Case c = renamed(fitted(*rest, runner.engine().info()));
    if (const std::optional<Defect> other = runner.judge(c, Effort::kSuspects).defect) {
      const Failure next{c, *other, failure.number, failure.seconds, failure.earlier};
      if (!failure.number || !attribute(runner, next)) reduce(runner, next, options, depth + 1);
    }
  }
  return id;
}

bool Triage::is_free_for(const std::string& id, const Occurrence& occurrence) const {
  const Defect& defect = occurrence.finding.defect;
  const auto held = run_.summary.findings.find(id);
  if (held != run_.summary.findings.end() && held->second.result != Result::kPasses) {
    const Occurrence& other = held->second;
    if (!occurrence.entry.empty()) return occurrence.entry == other.entry;
    if (!occurrence.form_of.empty()) return root_of(occurrence.form_of) == root_of(id);
    // With no case to explain it by, the manner is all that there is to go by.
    return !bugs_.contains(id) && is_same_manner(defect, other.finding.defect);
  }
  if (const auto stored = stored_.find(id); stored != stored_.end())
    return stored->second &&
           (!occurrence.entry.empty() || fits_tag(defect, manner_tag(*stored->second)));
  const auto mark = run_.campaign.marks.find(id);
  return mark == run_.campaign.marks.end() || mark->second.seen.empty() ||
         fits_tag(defect, mark->second.seen);
}

std::string Triage::record(const Runner& runner, Occurrence occurrence) {
  Finding& finding = occurrence.finding;
  const std::shared_ptr<const KnownBug> bug =
      is_evidence(finding) ? std::make_shared<KnownBug>(finding, runner.engine().info()) : nullptr;
  occurrence.result = finding.flaky ? Result::kFlaky : Result::kFails;
  std::unique_lock lock(run_.mutex);
  std::map<std::string, Occurrence>& findings = run_.summary.findings;
  // Another bug has this name, so it gets one that says how it differs.
  if (const std::string plain = finding.identity.id(); !is_free_for(plain, occurrence)) {
    // Two that are new tonight, have one name and are wrong alike need only one row.
    const auto twin = findings.find(plain);
    if (twin != findings.end() && occurrence.entry.empty() && occurrence.form_of.empty() &&
        twin->second.stored.empty() && twin->second.entry.empty() &&
        is_same_manner(finding.defect, twin->second.finding.defect))
      occurrence.form_of = root_of(plain);
    const std::string particulars =
        manner_tag(finding.defect) + (bug ? bug->precondition().text() : "");
    finding.identity.triggers.push_back("form-" + short_hash(particulars).substr(0, 4));
  }
  std::string id = finding.identity.id();
  if (occurrence.form_of == id) occurrence.form_of.clear();
  occurrence.status = statuses_.status(id, occurrence.seen());
  const auto [place, is_first] = findings.try_emplace(id, occurrence);
  Occurrence& kept = place->second;
  if (!is_first && kept.result != Result::kPasses) {
    kept.absorb(occurrence);
    return id;
  }
  // If the stored case passes now, this one takes its place.
  kept = occurrence;
  if (bug) bugs_[id] = bug;
  const std::map<std::string, std::string> heads = run_.summary.heads();
  const bool has_row = std::ranges::count(heads | std::views::values, heads.at(id)) > 1;
  lock.unlock();

  if (!finding.earlier.empty()) {
    trim_earlier_cases(runner, finding);
  } else if (finding.defect.kind != Kind::kLostSupport) {
    investigate(runner, finding);
  }
  const Store::Saved files =
      run_.journal->note(occurrence, files_of(finding, runner.engine(), run_.campaign.timeout));
  if (bug && is_alarm(occurrence.status) && occurrence.form_of.empty())
    adopt_forms(runner, id, *bug);
  lock.lock();
  kept.finding = std::move(finding);
  kept.files = files;
  if (!has_row || (is_alarm(kept.status) && heads.at(id) == id)) run_.campaign.on_finding(kept);
  return id;
}

/// A more particular form may have come first. One from an earlier night keeps its own row, as a
/// bug that needs less than it did is news.
void Triage::adopt_forms(const Runner& runner, const std::string& id, const KnownBug& bug) {
  for (const Failing& other : failing_now()) {
    std::unique_lock lock(run_.mutex);
    Occurrence& form = run_.summary.findings.at(other.id);
    if (!is_alarm(form.status) || !form.form_of.empty() || root_of(id) == other.id) continue;
    const Finding finding = form.finding;
    lock.unlock();
    if (!bug.explains(runner, finding)) continue;
    lock.lock();
    if (root_of(id) != other.id) form.form_of = id;
  }
}

}  // namespace gradfuzz
