#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "generators/program/policy.h"
#include "harness/campaign/steering.h"
#include "harness/campaign/summary.h"
#include "harness/store/journal.h"

namespace gradfuzz {

inline uint64_t value_sets_for(const EngineInfo& engine) {
  return engine.compiles ? engine.value_sets : 1;
}

struct Campaign {
  /// Called once on each job's thread.
  std::function<std::unique_ptr<Runner>()> make_runner;
  /// The engine's limit for one case, which a reproducer of a hang needs.
  double timeout = 0;
  Policy policy;
  Search search;
  Order order;
  Marks marks;
  /// One case in this many goes to all three oracles even if it passes. 0 for none.
  uint64_t audit_every = kDefaultAudit;
  /// Cases for each program, if not `value_sets_for` the engine.
  std::optional<uint64_t> value_sets;

  /// What each job may spend on reductions, if not a share of the campaign's time.
  std::optional<double> reduction_seconds;
  /// Generating also ends once this many cases have failed.
  std::optional<int64_t> failures;
  const std::atomic<bool>* interrupt = nullptr;

  // These are never called at the same time.
  std::function<void(const Summary&)> on_progress = [](const Summary&) {};
  std::function<void(const Occurrence&)> on_finding = [](const Occurrence&) {};
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
};

/// Replays the store's findings, and then generates, judges, reduces and records. An error ends the
/// campaign, and is in the summary once there is a case to sum up; before that it is thrown.
Summary run_campaign(const Campaign& campaign, const Corpus& corpus, const Store& store);

}  // namespace gradfuzz
