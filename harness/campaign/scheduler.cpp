#include "harness/campaign/scheduler.h"

#include <algorithm>
#include <bit>

namespace gradfuzz {
namespace {

/// Batches double in length until they have this many cases.
constexpr uint64_t kBatch = 2000;
constexpr uint64_t kBatchIfCompiled = 400;
constexpr uint64_t kFirstBatch = 32;
/// No reduction takes more of a campaign, and on an engine that compiles not all of a job's do
/// together. A short campaign gets enough seconds to report what it has found.
constexpr double kShareOfReductions = 1.0 / 3;
constexpr double kLeastForOne = 20;
constexpr double kLeastForAll = 60;
constexpr double kMostOvertime = 10;
constexpr double kNever = 1e9;

}  // namespace

void Scheduler::open() {
  const std::scoped_lock lock(run_.mutex);
  if (!starts_batch()) steer();
  opened_ = run_.elapsed();
  wake();
}

std::optional<uint64_t> Scheduler::take(int job) {
  std::unique_lock lock(run_.mutex);
  turn_.wait(lock, [&] {
    return run_.error || run_.interrupted() || (opened_ && (!starts_batch() || in_flight_.empty()));
  });
  if (must_stop()) return std::nullopt;
  std::optional<uint64_t> position = run_.journal->resume_point().take_pending(job);
  if (!position) {
    if (next() * run_.value_sets >= run_.journal->last_case()) return std::nullopt;
    if (starts_batch()) steer();
    position = run_.journal->resume_point().take_next(job);
  }
  in_flight_.insert(job);
  wake();
  return position;
}

void Scheduler::finish(int job, std::vector<Point> tried) {
  const std::scoped_lock lock(run_.mutex);
  ++run_.summary.programs;
  run_.steering->note_tried(std::move(tried));
  run_.journal->resume_point().finish(job);
  in_flight_.erase(job);
  wake();
}

void Scheduler::stop_waiting_for(int job) {
  const std::scoped_lock lock(run_.mutex);
  in_flight_.erase(job);
  wake();
}

bool Scheduler::is_time_up() const {
  const std::scoped_lock lock(run_.mutex);
  return spent() >= run_.journal->seconds();
}

Triage::Deadline Scheduler::deadline_of_reduction(double reduced) const {
  const std::scoped_lock lock(run_.mutex);
  const double budget = std::min(run_.journal->seconds(), kNever);
  const double share = kShareOfReductions * budget;
  double seconds = std::max(share, kLeastForOne);
  if (const std::optional<double> asked = run_.campaign.reduction_seconds) {
    seconds = *asked - reduced;
  } else if (run_.summary.engine.compiles) {
    // One must leave time for later ones, which may be far quicker.
    seconds = std::min(seconds, (std::max(share, kLeastForAll) - reduced) / 2);
  }
  const std::chrono::duration<double> left(std::min(seconds, budget + kMostOvertime - spent()));
  return std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(left);
}

bool Scheduler::must_stop() const {
  const std::optional<int64_t> failures = run_.campaign.failures;
  return run_.error || run_.interrupted() || spent() >= run_.journal->seconds() ||
         (failures && run_.summary.with(Outcome::kFail) >= *failures);
}

bool Scheduler::starts_batch() const {
  const uint64_t cases = run_.summary.engine.compiles ? kBatchIfCompiled : kBatch;
  const uint64_t programs = std::max<uint64_t>(cases / run_.value_sets, 1);
  return next() % programs == 0 || (next() < programs && next() * run_.value_sets >= kFirstBatch &&
                                    std::has_single_bit(next()));
}

void Scheduler::steer() {
  run_.steering->steer(run_.summary,
                       run_.campaign.order.shard.program_number(next()) * run_.value_sets);
  run_.triage->begin_batch();
}

}  // namespace gradfuzz
