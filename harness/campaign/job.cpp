#include "harness/campaign/job.h"

#include <algorithm>

#include "engines/process/scaled_timeout.h"
#include "engines/protocol/fit.h"
#include "generators/program/generate.h"
#include "harness/reducer/passes.h"
#include "harness/reducer/refit.h"
#include "harness/triage/stages.h"
#include "ops/ir/error.h"
#include "ops/rewrites/edit.h"
#include "oracles/tensor/tensor_check.h"

namespace gradfuzz {
namespace {

constexpr int64_t kMostSavedOracleFaults = 20;
constexpr size_t kMostEarlierCases = 1000;
/// New values cost a large program about as much as a compilation does.
constexpr uint64_t kLargeValueSets = 2;
/// Of an engine that screens, one program in this many runs on the whole of it.
constexpr uint64_t kUnscreened = 32;

/// A program that gave none would be compiled again for each set of values, with the same end.
bool gave_numbers(const Verdict& verdict) {
  if (verdict.defect) return verdict.defect->has_element();
  return verdict.outcome != Outcome::kUnsupported && verdict.reason != kPastTimeout &&
         verdict.reason != kPastMemory;
}

}  // namespace

void Job::take_up_backlog() {
  const double began = run_.elapsed();
  run_.triage->take_up_backlog(runner_, scheduler_.deadline_of_reduction(reduced_));
  reduced_ += run_.elapsed() - began;
}

void Job::run_program(uint64_t position) {
  const uint64_t sets = run_.value_sets;
  const uint64_t seed = run_.summary.seed;
  const uint64_t program = run_.campaign.order.shard.program_number(position);
  // A job that the others do not wait for must not read a policy that they may change.
  const std::optional<Policy> own =
      sets > 1 ? std::optional(run_.steering->policy()) : std::nullopt;
  const Policy& policy = own ? *own : run_.steering->policy();
  const EngineInfo& engine = runner_.engine().info();
  Case first = fitted(generate(policy, seed, program), engine);
  if (engine.screens && run_.campaign.search.screens && (program + 1) % kUnscreened != 0)
    first.stage = engine.stages.at(0).name;
  const uint64_t done = position * sets;
  const uint64_t count = std::min(sets, std::max(run_.journal->last_case(), done + 1) - done);
  met_.clear();
  has_set_aside_ = false;
  std::vector<Point> tried;
  for (uint64_t set = 0; set < count; ++set) {
    const uint64_t number = program * sets + set;
    // Shifted, so that it is not the same value set of every program.
    const uint64_t place = done + set + (sets > 1 ? position : 0);
    const bool audited = run_.campaign.audit_every > 0 && place % run_.campaign.audit_every == 0;
    Case c = set > 0 ? revalued(first, policy, seed, number)
                     : (count == 1 ? std::exchange(first, {}) : first);
    const bool is_last = c.is_large() && set + 1 >= kLargeValueSets && !run_.campaign.order.cases;
    const uint64_t age = runner_.engine().age();
    const bool goes_on = run_case(c, number, audited ? Effort::kAll : Effort::kSuspects, tried);
    if (set == 0 && c.outputs.size() < first.outputs.size()) first = c;
    earlier_.push_back(std::move(c));
    if (earlier_.size() > kMostEarlierCases) earlier_.pop_front();
    if (runner_.engine().age() < age) earlier_.clear();
    if (!goes_on || is_last) break;
  }
  scheduler_.finish(number_, std::move(tried));
}

bool Job::run_case(Case& c, uint64_t number, Effort effort, std::vector<Point>& tried) {
  std::vector<Point> points;
  Verdict verdict = judge(c, number, effort, points);
  if (verdict.defect) verdict = account_for(c, std::move(verdict), number);
  tried.insert(tried.end(), points.begin(), points.end());

  const std::scoped_lock lock(run_.mutex);
  Summary& summary = run_.summary;
  const bool is_compared = verdict.by_exact || (c.is_large() && verdict.by_libtorch);
  if (is_compared && verdict.outcome != Outcome::kInconclusive && !verdict.refused)
    summary.coverage.add(points);
  if (verdict.defect || (verdict.outcome == Outcome::kPass && !verdict.refused))
    summary.coverage.note_compared(c);
  summary.count(c, verdict);
  if (!verdict.oracle_fault.empty() && summary.oracle_faults <= kMostSavedOracleFaults) {
    const std::string file = run_.store.save_case("oracle-faults", c, summary.seed, number);
    run_.campaign.on_notice(fmt::format("BUG IN GRADFUZZ: {} ({})", verdict.oracle_fault, file));
  }
  return !scheduler_.must_stop() &&
         ((gave_numbers(verdict) && !has_set_aside_) || run_.campaign.order.cases);
}

Verdict Job::judge(Case& c, uint64_t number, Effort effort, std::vector<Point>& points) const {
  try {
    const PointRecorder recorder(c);
    const Trace trace(c, recorder.watcher());
    points = recorder.points();
    Verdict verdict = runner_.or_first_order(runner_.judge(trace, effort), c, effort);
    const bool is_halved = verdict.outcome == Outcome::kUnsupported &&
                           runner_.engine().info().compiles && judge_half(c, effort, verdict);
    if (is_halved || !verdict.gap.empty()) points = points_of(c);
    return verdict;
  } catch (const InvalidCase& error) {
    throw std::logic_error(fmt::format("a bug in gradfuzz: case {} of seed {} is invalid: {}",
                                       number, run_.summary.seed, error.what()));
  }
}

bool Job::judge_half(Case& c, Effort effort, Verdict& verdict) const {
  const Case whole = c;
  return halve_outputs(Trace(whole), [&](const auto& edit) {
    Case half = whole;
    try {
      edit(half);
      refit(half);
      half = renamed(half);
      if (half.queries.empty()) return false;
      Verdict there = runner_.judge_what_it_has(half, effort);
      if (there.outcome == Outcome::kUnsupported) return false;
      verdict = std::move(there);
    } catch (const InvalidCase&) {
      return false;
    }
    c = std::move(half);
    return true;
  });
}

Verdict Job::account_for(const Case& c, Verdict verdict, uint64_t number) try {
  FailingCase failing =
      failing_crop(runner_, c, *verdict.defect).value_or(FailingCase(c, *verdict.defect));
  const Triage::Failure failure{failing.first, failing.second, number, run_.elapsed(), earlier_};
  const Defect seen = failure.defect;
  for (const auto& [defect, id] : met_) {
    if (defect.kind != seen.kind || !is_same_manner(seen, defect)) continue;
    run_.triage->count_hit(id, failure);
    return verdict;
  }
  const bool is_late_hang = seen.kind == Defect::Kind::kHang && scheduler_.is_time_up();
  Triage::FollowUp result;
  {
    const ScaledTimeout patience(runner_.engine(), is_late_hang ? kShortWaitShare : 1);
    if (auto cheaper = at_cheaper_stage(runner_, failure.c, seen)) failing = std::move(*cheaper);
    result.id = run_.triage->attribute(runner_, failure);
    if (!result.id && is_screened(failure.c, runner_.engine().info())) {
      Verdict whole = runner_.judge(on_whole_engine(failure.c), Effort::kSuspects);
      if (!whole.defect) return whole;
      if (!may_reduce_to(seen, *whole.defect))
        failing = {on_whole_engine(failure.c), *whole.defect};
    }
  }
  if (!result.id) result = follow_up(failure, is_late_hang);
  if (result.id) met_.emplace_back(seen, *result.id);
  has_set_aside_ |= result.is_set_aside;
  if (result.id || result.is_set_aside) return verdict;
  return {.outcome = Outcome::kInconclusive, .reason = "timed out once, and not again"};
} catch (const Interrupted&) {
  const bool may_be_known = run_.triage->may_be_known({c, *verdict.defect, number, 0, earlier_});
  const std::scoped_lock lock(run_.mutex);
  run_.summary.count(c, {.outcome = Outcome::kFail});
  run_.summary.unexplained += may_be_known ? 0 : 1;
  throw;
}

Triage::FollowUp Job::follow_up(const Triage::Failure& failure, bool is_late_hang) {
  // Minutes of compiling would leave every other job idle at the end of the batch.
  if (runner_.engine().info().compiles) scheduler_.stop_waiting_for(number_);
  const double began = run_.elapsed();
  Triage::FollowUp result = run_.triage->follow_up(
      runner_, failure, scheduler_.deadline_of_reduction(reduced_), is_late_hang);
  reduced_ += run_.elapsed() - began;
  return result;
}

}  // namespace gradfuzz
