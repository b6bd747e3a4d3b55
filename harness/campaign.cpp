#include "harness/campaign.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "engines/fit.h"
#include "generators/generate.h"
#include "harness/report.h"
#include "harness/survey.h"
#include "ops/error.h"

namespace gradfuzz {
namespace {

/// The policy changes only between batches. Batches double in length until they have this many
/// cases.
constexpr uint64_t kBatch = 2000;
constexpr uint64_t kBatchIfCompiled = 200;
constexpr uint64_t kFirstBatch = 32;

/// Where a reduction is cheap, a finding stands for the failures that it explains once it has been
/// hit this often.
constexpr int64_t kFamiliarHits = 4;

constexpr int64_t kMostSavedOracleFaults = 20;

class Run {
 public:
  Run(const Campaign& campaign, const Corpus& corpus, const Store& store)
      : campaign_(campaign), corpus_(corpus), store_(store) {
    summary_.seed = campaign.seed;
  }

  Summary run() {
    std::vector<std::jthread> jobs;
    jobs.reserve(campaign_.jobs);
    running_ = campaign_.jobs;
    for (int job = 0; job < campaign_.jobs; ++job) jobs.emplace_back([this, job] { work(job); });
    std::unique_lock lock(mutex_);
    while (!ended_.wait_for(lock, std::chrono::milliseconds(200), [&] { return running_ == 0; })) {
      summary_.seconds = elapsed();
      if (ready_) campaign_.on_progress(summary_);
    }
    try {
      if (error_) std::rethrow_exception(error_);
    } catch (const std::exception& error) {
      if (summary_.cases() == 0) throw;
      summary_.error = error.what();
      std::erase_if(summary_.findings,
                    [](const auto& item) { return item.second.files.case_file.empty(); });
    }
    summary_.seconds = elapsed();
    summary_.interrupted = interrupted();
    summary_.fold_variants();
    return std::move(summary_);
  }

 private:
  /// The findings that one program has had, by their kind.
  using Met = std::map<Defect::Kind, std::string>;

  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count();
  }
  bool interrupted() const { return campaign_.interrupt != nullptr && *campaign_.interrupt; }

  void work(int job) {
    std::exception_ptr error;
    try {
      const std::unique_ptr<Examiner> examiner = campaign_.make_examiner();
      examiner->engine().info();
      if (job == 0) begin(*examiner);
      while (const std::optional<uint64_t> position = take()) {
        examine(*examiner, *position);
        const std::scoped_lock lock(mutex_);
        --in_flight_;
        turn_.notify_all();
      }
    } catch (...) {
      error = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = error;
    --running_;
    turn_.notify_all();
    ended_.notify_all();
  }

  void begin(const Examiner& examiner) {
    const EngineInfo& engine = examiner.engine().info();
    const SupportSurvey survey(engine, corpus_.folder(), store_.folder());
    if (!survey.is_on_record()) {
      const std::scoped_lock lock(mutex_);
      campaign_.on_notice(fmt::format("probing what {} supports", describe(engine)));
    }
    const Support support = survey.take(campaign_.policy, examiner.engine());
    support.save(store_.folder());
    for (Sighting& loss : survey.losses(campaign_.policy, examiner.engine(), support))
      record(examiner, std::move(loss));

    const std::scoped_lock lock(mutex_);
    summary_.engine = engine;
    steering_.emplace(within_support(campaign_.policy, support, engine), campaign_.search, corpus_,
                      engine);
    summary_.coverage.expect(steering_->policy());
    value_sets_ = campaign_.value_sets.value_or(value_sets_for(engine));
    batch_ = std::max<uint64_t>((engine.compiles ? kBatchIfCompiled : kBatch) / value_sets_, 1);
    ready_ = true;
    budget_began_ = elapsed();
    turn_.notify_all();
  }

  bool must_stop() const {
    return error_ || interrupted() ||
           (campaign_.seconds && elapsed() - budget_began_ >= *campaign_.seconds) ||
           (campaign_.failures && summary_.with(Outcome::kFail) >= *campaign_.failures);
  }

  bool starts_batch() const {
    return next_ % batch_ == 0 ||
           (next_ < batch_ && next_ * value_sets_ >= kFirstBatch && std::has_single_bit(next_));
  }

  std::optional<uint64_t> take() {
    std::unique_lock lock(mutex_);
    turn_.wait(lock, [&] { return error_ || (ready_ && (!starts_batch() || in_flight_ == 0)); });
    if (must_stop() || (campaign_.cases && next_ * value_sets_ >= *campaign_.cases))
      return std::nullopt;
    if (starts_batch()) steer();
    ++in_flight_;
    turn_.notify_all();
    return next_++;
  }

  void steer() {
    seen_.clear();
    for (const auto& item : summary_.findings)
      seen_.emplace_back(item.second.finding.identity, item.second.hits);
    steering_->steer(summary_, campaign_.shard.program_number(next_) * value_sets_);
  }

  /// All value sets of one program, which stay in one job so that it is compiled once.
  void examine(const Examiner& examiner, uint64_t position) {
    const uint64_t program = campaign_.shard.program_number(position);
    const Policy& policy = steering_->policy();
    const Case first = fitted(generate(policy, campaign_.seed, program), examiner.engine().info());
    const uint64_t done = position * value_sets_;
    const uint64_t count = std::min(value_sets_, campaign_.cases.value_or(UINT64_MAX) - done);
    Met met;
    std::vector<Point> tried;
    for (uint64_t set = 0; set < count; ++set) {
      const uint64_t number = program * value_sets_ + set;
      // Shifted, so that it is not the same value set of every program.
      const uint64_t place = done + set + (value_sets_ > 1 ? position : 0);
      const bool audited = campaign_.audit_every > 0 && place % campaign_.audit_every == 0;
      Case c = set == 0 ? first : revalued(first, policy, campaign_.seed, number);
      const Verdict verdict = settle(examiner, c, number, audited, met);
      const std::vector<Point> points = points_of(c);
      tried.insert(tried.end(), points.begin(), points.end());
      const std::scoped_lock lock(mutex_);
      if (verdict.by_exact && verdict.outcome != Outcome::kInconclusive && !verdict.refused)
        summary_.coverage.add(points);
      summary_.count(c, verdict);
      summary_.programs += set == 0 ? 1 : 0;
      if (!verdict.oracle_fault.empty() && summary_.oracle_faults <= kMostSavedOracleFaults) {
        const std::string file = store_.save_case("oracle-faults", c, campaign_.seed, number);
        campaign_.on_notice(fmt::format("BUG IN GRADFUZZ: {} ({})", verdict.oracle_fault, file));
      }
      if (must_stop()) break;
    }
    const std::scoped_lock lock(mutex_);
    steering_->note_tried(std::move(tried));
  }

  /// A failure counts as a finding that this program has had, or whose culprits it needs and whose
  /// triggers it has. Where each step of a reduction costs a compilation or a new worker, one hit
  /// of that finding is enough.
  std::optional<std::string> explanation(const Examiner& examiner, const Case& c,
                                         const Defect& defect, const Met& met) const {
    const bool ends_worker =
        defect.kind == Defect::Kind::kCrash || defect.kind == Defect::Kind::kHang;
    const int64_t least_hits = ends_worker || examiner.engine().info().compiles ? 0 : kFamiliarHits;
    if (met.contains(defect.kind)) return met.at(defect.kind);
    const auto found = std::ranges::find_if(seen_, [&](const auto& item) {
      const auto& [identity, hits] = item;
      return hits >= least_hits && identity.covers(c, defect.kind) &&
             passes_without(examiner, c, identity.culprits);
    });
    return found == seen_.end() ? std::nullopt : std::optional(found->first.id());
  }

  /// Judges the case, or puts in its place the part that the engine has.
  Verdict settle(const Examiner& examiner, Case& c, uint64_t number, bool audited, Met& met) {
    Verdict verdict;
    try {
      verdict = examiner.judge_what_it_has(c, audited ? Effort::kAll : Effort::kSuspects);
    } catch (const InvalidCase& error) {
      throw std::logic_error(fmt::format("a bug in gradfuzz: case {} of seed {} is invalid: {}",
                                         number, campaign_.seed, error.what()));
    }
    if (!verdict.defect) return verdict;
    if (const auto earlier = explanation(examiner, c, *verdict.defect, met)) {
      const std::scoped_lock lock(mutex_);
      ++summary_.findings.at(*earlier).hits;
      met[verdict.defect->kind] = *earlier;
    } else if (const auto id = follow_up(examiner, c, *verdict.defect, number)) {
      met[verdict.defect->kind] = *id;
    } else {
      return {.outcome = Outcome::kInconclusive, .reason = "timed out once, and not again"};
    }
    return verdict;
  }

  /// The id of the finding that the failure became, if it became one.
  std::optional<std::string> follow_up(const Examiner& examiner, const Case& c,
                                       const Defect& defect, uint64_t number) {
    try {
      std::optional<Finding> finding = minimize(examiner, c, defect);
      if (!finding) return std::nullopt;
      std::string id = finding->identity.id();
      Corpus::Match match = corpus_.match(finding->identity, examiner.engine().info());
      record(examiner, {.finding = std::move(*finding),
                        .novelty = match.novelty,
                        .entry = std::move(match.entry),
                        .hits = 1,
                        .first_case = number,
                        .first_seconds = elapsed()});
      return id;
    } catch (const EngineUnavailable& error) {
      const std::string file = store_.save_case("unfinished", c, campaign_.seed, number);
      throw EngineUnavailable(
          fmt::format("{}\nThe failing case that was being examined is {}", error.what(), file));
    }
  }

  void record(const Examiner& examiner, Sighting sighting) {
    const std::string id = sighting.finding.identity.id();
    const EngineInfo& engine = examiner.engine().info();
    std::unique_lock lock(mutex_);
    const auto [place, is_first] = summary_.findings.try_emplace(id, sighting);
    Sighting& kept = place->second;
    if (!is_first) {
      kept.absorb(sighting);
      return;
    }
    lock.unlock();
    Finding& finding = sighting.finding;
    if (finding.defect.kind != Defect::Kind::kLostSupport) {
      // The corpus has confirmed a known finding already, and a fresh worker can take seconds.
      if (sighting.novelty != Novelty::kKnown) confirm_afresh(examiner, finding);
      investigate(examiner, finding);
    }
    const Claim claim =
        claim_for(finding.minimized, finding.defect, campaign_.timeout, finding.flaky);
    // A worker cannot spell what it no longer declares.
    const Reproducer reproducer = lacking(finding.minimized, engine).empty()
                                      ? examiner.engine().reproducer(finding.minimized, claim)
                                      : Reproducer{"repro.txt", claim.summary + "\n"};
    const Store::Saved files = store_.save(finding, engine, reproducer);
    lock.lock();
    kept.finding = std::move(finding);
    kept.files = files;
    campaign_.on_finding(kept);
  }

  const Campaign& campaign_;
  const Corpus& corpus_;
  const Store& store_;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  /// The policy and these are read without the lock while a case is in flight, when nothing
  /// writes them.
  std::vector<std::pair<Identity, int64_t>> seen_;

  std::mutex mutex_;
  std::condition_variable turn_;
  std::condition_variable ended_;
  Summary summary_;
  std::optional<Steering> steering_;
  bool ready_ = false;
  double budget_began_ = 0;
  uint64_t value_sets_ = 1;
  /// These two count programs.
  uint64_t batch_ = 1;
  uint64_t next_ = 0;
  int in_flight_ = 0;
  int running_ = 0;
  std::exception_ptr error_;
};

}  // namespace

Summary run_campaign(const Campaign& campaign, const Corpus& corpus, const Store& store) {
  return Run(campaign, corpus, store).run();
}

}  // namespace gradfuzz
