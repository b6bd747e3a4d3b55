#pragma once

#include <chrono>
#include <mutex>

#include "harness/campaign/campaign.h"
#include "harness/triage/triage.h"

namespace gradfuzz {

/// What the jobs of one run share. The lock guards what may change, and the campaign's callbacks.
struct RunState {
  const Campaign& campaign;
  const Corpus& corpus;
  const Store& store;
  const std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();

  std::mutex mutex;
  Summary summary;
  /// The first, which ends the run.
  std::exception_ptr error;

  // What `start_up` sets.
  /// Its policy is read without the lock while a case is in flight, when nothing writes it.
  std::optional<Steering> steering;
  std::optional<Journal> journal;
  std::optional<Triage> triage;
  uint64_t value_sets = 1;

  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  }
  bool interrupted() const { return campaign.interrupt != nullptr && *campaign.interrupt; }
  /// Takes the lock.
  void notice(const std::string& text) {
    const std::scoped_lock lock(mutex);
    campaign.on_notice(text);
  }
};

/// Finds out what the engine supports, opens the journal, and replays the store's findings.
void start_up(RunState& run, const Runner& runner);

}  // namespace gradfuzz
