#pragma once

#include <condition_variable>

#include "harness/campaign/run_state.h"

namespace gradfuzz {

/// Hands the shard's programs to the jobs, in batches. The policy changes only between batches,
/// when no program is in flight. Methods take the lock, unless they say otherwise.
class Scheduler {
 public:
  explicit Scheduler(RunState& run) : run_(run) {}

  /// Lets the jobs begin, and starts the budget of time.
  void open();
  /// Waits for the job's next position in the shard. Gives nothing once the run is over.
  std::optional<uint64_t> take(int job);
  void finish(int job, std::vector<Point> tried);
  /// Lets the next batch begin before the job's program is finished.
  void stop_waiting_for(int job);
  bool is_time_up() const;
  /// When a job's next reduction must end, if its earlier ones have taken so many seconds.
  Triage::Deadline deadline_of_reduction(double reduced) const;
  /// Makes the waiting jobs see an error or an interrupt. It needs no lock.
  void wake() { turn_.notify_all(); }

  // With the lock held.
  double spent() const { return opened_ ? run_.elapsed() - *opened_ : 0; }
  bool must_stop() const;

 private:
  uint64_t next() const { return run_.journal->resume_point().next(); }
  bool starts_batch() const;
  void steer();

  RunState& run_;
  std::condition_variable turn_;
  std::optional<double> opened_;
  /// The jobs that the next batch has to wait for.
  std::set<int> in_flight_;
};

}  // namespace gradfuzz
