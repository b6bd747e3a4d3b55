#pragma once

#include <deque>

#include "harness/campaign/scheduler.h"

namespace gradfuzz {

/// What one thread of a campaign does: it generates programs, judges their cases and counts them.
class Job {
 public:
  Job(int number, const Runner& runner, RunState& run, Scheduler& scheduler)
      : number_(number), runner_(runner), run_(run), scheduler_(scheduler) {}

  void take_up_backlog();
  /// All value sets of one program, which stay in one job so that it is compiled once.
  void run_program(uint64_t position);

 private:
  /// Whether its program gets more value sets.
  bool run_case(Case& c, uint64_t number, Effort effort, std::vector<Point>& tried);
  /// Judges the case, or puts in its place the part that the engine has.
  Verdict judge(Case& c, uint64_t number, Effort effort, std::vector<Point>& points) const;
  /// One corner that the engine lacks need not waste all the ops that stand beside it. Gives
  /// whether half of the case has taken its place.
  bool judge_half(Case& c, Effort effort, Verdict& verdict) const;
  /// Counts a failure under a finding of its program, one that explains it, or a new one. Gives the
  /// verdict that then stands.
  Verdict account_for(const Case& c, Verdict verdict, uint64_t number);
  Triage::FollowUp follow_up(const Triage::Failure& failure, bool is_late_hang);

  int number_;
  const Runner& runner_;
  RunState& run_;
  Scheduler& scheduler_;
  /// The last cases that its worker has run.
  std::deque<Case> earlier_;
  /// The findings that this program has had, each with the defect that led to it.
  std::vector<std::pair<Defect, std::string>> met_;
  /// Whether a failure of this program is left for the next run.
  bool has_set_aside_ = false;
  /// The seconds that its reductions have taken.
  double reduced_ = 0;
};

}  // namespace gradfuzz
