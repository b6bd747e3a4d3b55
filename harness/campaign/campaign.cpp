#include "harness/campaign/campaign.h"

#include <malloc.h>

#include <thread>

#include "harness/campaign/job.h"

namespace gradfuzz {
namespace {

/// Seconds between checkpoints. A kill loses the counts since the last, but no finding or place.
constexpr double kCheckpointInterval = 5;

/// Gives the error that ended the job, if one did.
std::exception_ptr work(int number, RunState& run, Scheduler& scheduler) {
  try {
    const std::unique_ptr<Runner> runner = run.campaign.make_runner();
    runner->engine().info();
    runner->heed(run.campaign.interrupt);
    if (number == 0) {
      start_up(run, *runner);
      scheduler.open();
    }
    Job job(number, *runner, run, scheduler);
    if (number == 0) job.take_up_backlog();
    while (const std::optional<uint64_t> position = scheduler.take(number))
      job.run_program(*position);
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch)
    // Its program stays in the resume point, for the run that resumes this one.
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

/// With the lock held.
void checkpoint(RunState& run, double spent, bool finished) {
  if (!run.summary.has_begun) return;
  // The allocator would keep what the largest case so far has needed.
  malloc_trim(0);
  try {
    run.journal->checkpoint(run.summary, spent, finished);
  } catch (const std::exception&) {
    if (!run.error) run.error = std::current_exception();
  }
}

Summary conclude(RunState& run, double spent) {
  Summary& summary = run.summary;
  summary.seconds = run.elapsed();
  summary.interrupted = run.interrupted();
  std::erase_if(summary.findings, [](const auto& item) { return !item.second.is_saved(); });
  checkpoint(run, spent, !run.error && !summary.interrupted);
  try {
    if (run.error) std::rethrow_exception(run.error);
  } catch (const std::exception& error) {
    if (summary.cases() == 0 && summary.findings.empty()) throw;
    summary.error = error.what();
  }
  summary.fold_variants();
  return std::move(summary);
}

}  // namespace

Summary run_campaign(const Campaign& campaign, const Corpus& corpus, const Store& store) {
  RunState run{campaign, corpus, store};
  Scheduler scheduler(run);
  int running = campaign.order.jobs;
  std::condition_variable ended;
  std::vector<std::jthread> jobs(running);
  for (int number = 0; number < campaign.order.jobs; ++number) {
    jobs[number] = std::jthread([&, number] {
      const std::exception_ptr error = work(number, run, scheduler);
      const std::scoped_lock lock(run.mutex);
      if (!run.error) run.error = error;
      --running;
      scheduler.wake();
      ended.notify_all();
    });
  }
  std::unique_lock lock(run.mutex);
  double checkpointed = 0;
  while (!ended.wait_for(lock, std::chrono::milliseconds(200), [&] { return running == 0; })) {
    run.summary.seconds = run.elapsed();
    campaign.on_progress(run.summary);
    if (!run.summary.has_begun || run.summary.seconds < checkpointed + kCheckpointInterval)
      continue;
    checkpointed = run.elapsed();
    checkpoint(run, scheduler.spent(), false);
  }
  return conclude(run, scheduler.spent());
}

}  // namespace gradfuzz
