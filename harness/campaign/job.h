#pragma once

#include <deque>

#include "harness/campaign/scheduler.h"

namespace gradfuzz {

/// What one thread of a campaign does: it generates programs, judges their cases and counts them.
class Job {
 public:
  Job(int number, const Runner& runner, RunState& run, Scheduler& scheduler)
      : number_(number), runner_(runner), run_(run), scheduler_(scheduler) {}

  /// All value sets of one program, which stay in one job so that it is compiled once.
  void run_program(uint64_t position);

 private:
  /// Whether its program gets more value sets.
  bool run_case(Case c, uint64_t number, Effort effort, std::vector<Point>& tried);
  /// Judges the case, or puts in its place the part that the engine has.
  Verdict judge(Case& c, uint64_t number, Effort effort, std::vector<Point>& points) const;
  /// Counts a failure under a finding of its program, one that explains it, or a new one.
  bool account_for(const Triage::Failure& failure);

  int number_;
  const Runner& runner_;
  RunState& run_;
  Scheduler& scheduler_;
  /// The last cases that its worker has run.
  std::deque<Case> earlier_;
  Triage::ProgramFindings met_;
};

}  // namespace gradfuzz
