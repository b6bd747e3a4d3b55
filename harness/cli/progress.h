#pragma once

#include <chrono>
#include <mutex>

#include "harness/campaign/summary.h"

namespace gradfuzz::cli {

/// One line that is redrawn on a terminal, or a plain line now and then in a log.
class Progress {
 public:
  Progress();

  void update(const Summary& summary, bool is_interrupted);
  /// Prints in the place of the live line, to standard error or else to standard output.
  void say(const std::string& text, bool is_result = false) const;
  /// A worker has not answered yet. Unlike the others, this may be called by any thread at any
  /// time.
  void note_wait(const Case& c, double seconds, double limit);

 private:
  struct Wait {
    std::string text;
    double seconds = 0;
    /// It is long enough for a log to get a line out of turn.
    bool is_overdue = false;
    std::chrono::steady_clock::time_point expires;
  };

  Wait current_wait();

  bool live_;
  bool started_ = false;
  bool stopping_ = false;
  bool was_overdue_ = false;
  double logged_ = 0;
  std::mutex mutex_;
  /// The longest of all jobs.
  Wait wait_;
};

/// The same line for `reduce`.
class ReductionProgress {
 public:
  ReductionProgress();
  ~ReductionProgress() { clear(); }
  ReductionProgress(const ReductionProgress&) = delete;
  ReductionProgress& operator=(const ReductionProgress&) = delete;

  /// Counts one more candidate, and gives the seconds since the start.
  double update(const Case& best);
  void clear() const;

 private:
  bool live_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  double shown_ = 0;
  int64_t tried_ = 0;
};

}  // namespace gradfuzz::cli
