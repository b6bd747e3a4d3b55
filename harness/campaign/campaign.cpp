#include "harness/campaign/campaign.h"

#include <malloc.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "engines/protocol/fit.h"
#include "generators/program/generate.h"
#include "harness/report/report.h"
#include "harness/store/files.h"
#include "harness/support/survey.h"
#include "harness/triage/triage.h"
#include "ops/ir/error.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

/// The policy changes only between batches. Batches double in length until they have this many
/// cases.
constexpr uint64_t kBatch = 2000;
constexpr uint64_t kBatchIfCompiled = 400;
constexpr uint64_t kFirstBatch = 32;

constexpr int64_t kMostSavedOracleFaults = 20;
/// Seconds between checkpoints. A kill loses the counts since the last, but no finding or place.
constexpr double kCheckpointInterval = 5;
constexpr size_t kMostEarlierCases = 1000;

struct Job {
  int number;
  std::unique_ptr<Runner> runner;
  /// The last cases that its worker has run.
  std::deque<Case> earlier;
  /// The findings that its current program has had, by their kind.
  std::map<Defect::Kind, std::string> met;
  /// Whether the next batch has to wait for it.
  bool in_flight = false;
};

class Run {
 public:
  Run(const Campaign& campaign, const Corpus& corpus, const Store& store)
      : campaign_(campaign),
        order_(campaign.order),
        corpus_(corpus),
        store_(store),
        running_(order_.jobs) {}

  Summary run() {
    std::vector<std::jthread> jobs;
    jobs.reserve(order_.jobs);
    for (int job = 0; job < order_.jobs; ++job) jobs.emplace_back([this, job] { work(job); });
    std::unique_lock lock(mutex_);
    while (!ended_.wait_for(lock, std::chrono::milliseconds(200), [&] { return running_ == 0; })) {
      summary_.seconds = elapsed();
      campaign_.on_progress(summary_);
      if (summary_.seconds >= checkpointed_ + kCheckpointInterval) checkpoint(false);
    }
    summary_.seconds = elapsed();
    summary_.interrupted = interrupted();
    std::erase_if(summary_.findings, [](const auto& item) { return !item.second.is_saved(); });
    checkpoint(!error_ && !summary_.interrupted);
    try {
      if (error_) std::rethrow_exception(error_);
    } catch (const std::exception& error) {
      if (summary_.cases() == 0 && summary_.findings.empty()) throw;
      summary_.error = error.what();
    }
    summary_.fold_variants();
    return std::move(summary_);
  }

 private:
  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count();
  }
  double spent() const { return ready_ ? elapsed() - budget_began_ : 0; }
  bool interrupted() const { return campaign_.interrupt != nullptr && *campaign_.interrupt; }

  void checkpoint(bool finished) {
    if (!summary_.has_begun) return;
    checkpointed_ = elapsed();
    // The allocator would keep what the largest case so far has needed.
    malloc_trim(0);
    try {
      journal_->checkpoint(summary_, spent(), finished);
    } catch (const std::exception&) {
      if (!error_) error_ = std::current_exception();
    }
  }

  void work(int number) {
    std::exception_ptr error;
    try {
      Job job{number, campaign_.make_runner()};
      job.runner->engine().info();
      job.runner->heed(campaign_.interrupt);
      if (number == 0) begin(*job.runner);
      while (const std::optional<uint64_t> position = take(job)) examine(job, *position);
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch)
      // Its program stays in the resume point, for the run that resumes this one.
    } catch (...) {
      error = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = error;
    --running_;
    turn_.notify_all();
    ended_.notify_all();
  }

  void begin(const Runner& runner) {
    const EngineInfo& engine = runner.engine().info();
    const Policy policy = within_types(campaign_.policy, engine);
    if (policy.dtypes != campaign_.policy.dtypes) {
      const std::scoped_lock lock(mutex_);
      campaign_.on_notice(fmt::format("{} is fuzzed in the types that it has: {}", describe(engine),
                                      names_of(policy.dtypes)));
    }
    const SupportSurvey survey(engine, corpus_.folder(), store_.folder());
    if (!survey.is_on_record()) {
      const std::scoped_lock lock(mutex_);
      campaign_.on_notice(fmt::format("probing what {} supports", describe(engine)));
    }
    const Support support = survey.take(policy, runner.engine());
    support.save(store_.folder());
    open_journal(engine, within_support(policy, support, engine));
    triage_->replay_stored(runner);
    for (Occurrence& loss : survey.losses(policy, runner.engine(), support))
      triage_->record(runner, std::move(loss));

    note_kinks(runner);

    const std::scoped_lock lock(mutex_);
    if (!starts_batch()) steer();
    ready_ = true;
    budget_began_ = elapsed();
    turn_.notify_all();
  }

  /// Generated cases seldom land on a kink, so the corpus's are asked, where that costs little.
  void note_kinks(const Runner& runner) {
    const std::filesystem::path folder = corpus_.folder() / "kinks";
    if (runner.engine().info().compiles || !std::filesystem::exists(folder)) return;
    for (const std::filesystem::path& file : case_files({folder})) {
      const Case c = load_case(file);
      if (steering_->policy().ops[c.statements.at(0).op->index].weight == 0) continue;
      const Verdict verdict = runner.judge(c, Effort::kQuick);
      const std::scoped_lock lock(mutex_);
      summary_.note_kink(verdict);
    }
  }

  void open_journal(const EngineInfo& engine, Policy supported) {
    const std::scoped_lock lock(mutex_);
    summary_.engine = engine;
    steering_.emplace(std::move(supported), campaign_.search, corpus_, engine);
    summary_.coverage.expect(steering_->policy());
    value_sets_ = campaign_.value_sets.value_or(value_sets_for(engine));
    batch_ = std::max<uint64_t>((engine.compiles ? kBatchIfCompiled : kBatch) / value_sets_, 1);
    journal_.emplace(store_, engine, order_, value_sets_);
    triage_.emplace(campaign_, corpus_, store_, *journal_, summary_, mutex_);
    summary_.seed = journal_->seed();
    summary_.night = journal_->night();
    if (journal_->resumes()) summary_.resumed_at = next() * value_sets_;
    summary_.has_begun = true;
    campaign_.on_progress(summary_);
  }

  bool must_stop() const {
    return error_ || interrupted() || spent() >= journal_->seconds() ||
           (campaign_.failures && summary_.with(Outcome::kFail) >= *campaign_.failures);
  }

  uint64_t next() { return journal_->resume_point().next(); }

  bool starts_batch() {
    return next() % batch_ == 0 ||
           (next() < batch_ && next() * value_sets_ >= kFirstBatch && std::has_single_bit(next()));
  }

  std::optional<uint64_t> take(Job& job) {
    std::unique_lock lock(mutex_);
    const auto is_over = [&] { return error_ || interrupted(); };
    turn_.wait(lock, [&] { return is_over() || (ready_ && (!starts_batch() || in_flight_ == 0)); });
    if (must_stop()) return std::nullopt;
    std::optional<uint64_t> position = journal_->resume_point().take_pending(job.number);
    if (!position) {
      if (next() * value_sets_ >= journal_->last_case()) return std::nullopt;
      if (starts_batch()) steer();
      position = journal_->resume_point().take_next(job.number);
    }
    job.in_flight = true;
    ++in_flight_;
    turn_.notify_all();
    return position;
  }

  void steer() {
    steering_->steer(summary_, order_.shard.program_number(next()) * value_sets_);
    earlier_findings_ = triage_->earlier_findings();
  }

  /// All value sets of one program, which stay in one job so that it is compiled once.
  void examine(Job& job, uint64_t position) {
    const uint64_t program = order_.shard.program_number(position);
    // A job that the others do not wait for must not read a policy that they may change.
    const std::optional<Policy> own =
        value_sets_ > 1 ? std::optional(steering_->policy()) : std::nullopt;
    const Policy& policy = own ? *own : steering_->policy();
    Case first = fitted(generate(policy, summary_.seed, program), job.runner->engine().info());
    const uint64_t done = position * value_sets_;
    const uint64_t count = std::min(value_sets_, std::max(journal_->last_case(), done + 1) - done);
    job.met.clear();
    std::vector<Point> tried;
    bool goes_on = true;
    for (uint64_t set = 0; set < count && goes_on; ++set) {
      const uint64_t number = program * value_sets_ + set;
      // Shifted, so that it is not the same value set of every program.
      const uint64_t place = done + set + (value_sets_ > 1 ? position : 0);
      const bool audited = campaign_.audit_every > 0 && place % campaign_.audit_every == 0;
      Case c = set > 0 ? revalued(first, policy, summary_.seed, number)
                       : (count == 1 ? std::exchange(first, {}) : first);
      goes_on =
          examine(job, std::move(c), number, audited ? Effort::kAll : Effort::kSuspects, tried);
    }
    const std::scoped_lock lock(mutex_);
    ++summary_.programs;
    steering_->note_tried(std::move(tried));
    journal_->resume_point().finish(job.number);
    stop_waiting_for(job);
  }

  /// With the lock held.
  void stop_waiting_for(Job& job) {
    if (std::exchange(job.in_flight, false)) --in_flight_;
    turn_.notify_all();
  }

  /// Whether its program gets more value sets.
  bool examine(Job& job, Case c, uint64_t number, Effort effort, std::vector<Point>& tried) {
    const Engine& engine = job.runner->engine();
    const uint64_t age = engine.age();
    std::vector<Point> points;
    Verdict verdict = judge(*job.runner, c, number, effort, points);
    if (verdict.defect && !account_for(job, {c, *verdict.defect, number, elapsed(), job.earlier}))
      verdict = {.outcome = Outcome::kInconclusive, .reason = "timed out once, and not again"};
    tried.insert(tried.end(), points.begin(), points.end());

    const std::scoped_lock lock(mutex_);
    if (verdict.by_exact && verdict.outcome != Outcome::kInconclusive && !verdict.refused)
      summary_.coverage.add(points);
    summary_.count(c, verdict);
    if (!verdict.oracle_fault.empty() && summary_.oracle_faults <= kMostSavedOracleFaults) {
      const std::string file = store_.save_case("oracle-faults", c, summary_.seed, number);
      campaign_.on_notice(fmt::format("BUG IN GRADFUZZ: {} ({})", verdict.oracle_fault, file));
    }
    job.earlier.push_back(std::move(c));
    if (job.earlier.size() > kMostEarlierCases) job.earlier.pop_front();
    if (engine.age() < age) job.earlier.clear();
    // A program that does not compile would be compiled again for each set, with the same end.
    const bool ran =
        verdict.defect ? verdict.defect->has_element() : verdict.outcome != Outcome::kUnsupported;
    return !must_stop() && (ran || order_.cases);
  }

  /// Judges the case, or puts in its place the part that the engine has.
  Verdict judge(const Runner& runner, Case& c, uint64_t number, Effort effort,
                std::vector<Point>& points) const {
    try {
      const PointRecorder recorder(c);
      const Trace trace(c, recorder.watcher());
      points = recorder.points();
      Verdict verdict = runner.or_first_order(runner.judge(trace, effort), c, effort);
      if (!verdict.gap.empty()) points = points_of(c);
      return verdict;
    } catch (const InvalidCase& error) {
      throw std::logic_error(fmt::format("a bug in gradfuzz: case {} of seed {} is invalid: {}",
                                         number, summary_.seed, error.what()));
    }
  }

  /// Counts a failure under a finding of its program, one that explains it, or a new one.
  bool account_for(Job& job, const Triage::Failure& failure) {
    const Defect::Kind kind = failure.defect.kind;
    std::optional<std::string> id =
        job.met.contains(kind)
            ? job.met.at(kind)
            : explain(*job.runner, failure.c, failure.defect, earlier_findings(job));
    if (id) {
      triage_->count_hit(*id, failure);
    } else {
      // Minutes of compiling would leave every other job idle at the end of the batch.
      if (job.runner->engine().info().compiles) {
        const std::scoped_lock lock(mutex_);
        stop_waiting_for(job);
      }
      id = triage_->follow_up(*job.runner, failure);
    }
    if (id) job.met[kind] = *id;
    return id.has_value();
  }

  /// Those of the batch's start keep the result the same at any number of jobs. On an engine that
  /// compiles, that would cost minutes of reducing one bug again, so there the newest count too.
  std::vector<EarlierFinding> earlier_findings(const Job& job) {
    const std::scoped_lock lock(mutex_);
    return job.runner->engine().info().compiles ? triage_->earlier_findings() : earlier_findings_;
  }

  const Campaign& campaign_;
  const Order& order_;
  const Corpus& corpus_;
  const Store& store_;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();

  std::mutex mutex_;
  std::condition_variable turn_;
  std::condition_variable ended_;
  Summary summary_;
  /// Its policy is read without the lock while a case is in flight, when nothing writes it.
  std::optional<Steering> steering_;
  std::optional<Journal> journal_;
  std::optional<Triage> triage_;
  std::vector<EarlierFinding> earlier_findings_;
  bool ready_ = false;
  double budget_began_ = 0;
  double checkpointed_ = 0;
  uint64_t value_sets_ = 1;
  /// In programs.
  uint64_t batch_ = 1;
  int in_flight_ = 0;
  int running_;
  std::exception_ptr error_;
};

}  // namespace

Summary run_campaign(const Campaign& campaign, const Corpus& corpus, const Store& store) {
  return Run(campaign, corpus, store).run();
}

}  // namespace gradfuzz
