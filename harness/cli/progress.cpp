#include "harness/cli/progress.h"

#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "harness/cli/streams.h"
#include "harness/report/report.h"

namespace gradfuzz::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kLogInterval = 10;
constexpr double kRedrawInterval = 0.2;
constexpr double kShortestWaitShown = 1;
constexpr double kOverdueShare = 0.25;
/// A wait is noted many times a second, so one that has not been for this long is over.
constexpr std::chrono::milliseconds kWaitLife{400};
constexpr size_t kMostOpsShown = 4;
constexpr const char* kClearLine = "\r\033[K";

}  // namespace

Progress::Progress() : live_(isatty(STDERR_FILENO) != 0) {}

void Progress::update(const Summary& summary, bool is_interrupted) {
  if (summary.has_begun && !std::exchange(started_, true)) {
    say(fmt::format(
        "fuzzing {}, seed {}{}\n", describe(summary.engine), summary.seed,
        summary.resumed_at ? fmt::format(", resuming at case {}", *summary.resumed_at) : ""));
  }
  if (started_ && is_interrupted && !std::exchange(stopping_, true))
    say("waiting for the engine; interrupt again to stop at once\n");
  const Wait wait = current_wait();
  // The wait comes first, as a terminal cuts the line.
  std::string line = wait.text;
  if (started_) line += (line.empty() ? "" : "; ") + progress_line(summary);
  const bool is_news = !std::exchange(was_overdue_, wait.is_overdue) && wait.is_overdue;
  if (live_) {
    winsize window{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    say(line.substr(0, window.ws_col > 1 ? window.ws_col - 1 : 79));
  } else if (!line.empty() && (is_news || summary.seconds >= logged_ + kLogInterval)) {
    logged_ = summary.seconds;
    say(line + "\n");
  }
}

void Progress::say(const std::string& text, bool is_result) const {
  tell((live_ ? kClearLine : "") + (is_result ? "" : text));
  if (!is_result) return;
  // A failure shows in the stream's state, which is checked once the campaign is over.
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void Progress::note_wait(const Case& c, double seconds, double limit) {
  const std::scoped_lock lock(mutex_);
  if (seconds < kShortestWaitShown || (seconds < wait_.seconds && Clock::now() < wait_.expires))
    return;
  std::vector<std::string> ops = ops_of(c);
  if (ops.size() > kMostOpsShown) {
    ops.resize(kMostOpsShown);
    ops.emplace_back("...");
  }
  wait_ = {fmt::format("waiting for a case{}{} ({:.0f} s of at most {:g})",
                       ops.empty() ? "" : " with ", fmt::join(ops, ", "), seconds, limit),
           seconds, seconds >= kOverdueShare * limit, Clock::now() + kWaitLife};
}

Progress::Wait Progress::current_wait() {
  const std::scoped_lock lock(mutex_);
  return Clock::now() < wait_.expires ? wait_ : Wait();
}

ReductionProgress::ReductionProgress() : live_(isatty(STDERR_FILENO) != 0) {}

double ReductionProgress::update(const Case& best) {
  const double seconds = std::chrono::duration<double>(Clock::now() - began_).count();
  if (++tried_; seconds < shown_ + (live_ ? kRedrawInterval : kLogInterval)) return seconds;
  shown_ = seconds;
  int64_t elements = 0;
  for (const Input& input : best.inputs) elements += array_size(input.value.shape);
  clear();
  tell(fmt::format("{:.0f} s: {} candidates tried; statements {}, input elements {}{}{}", seconds,
                   tried_ - 1, statement_count(best), elements,
                   best.stage.empty() ? "" : ", stage " + best.stage, live_ ? "" : "\n"));
  return seconds;
}

void ReductionProgress::clear() const {
  if (live_) tell(kClearLine);
}

}  // namespace gradfuzz::cli
