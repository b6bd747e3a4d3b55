#pragma once

#include <memory>
#include <optional>
#include <string>

#include "harness/campaign/search.h"
#include "harness/campaign/summary.h"
#include "harness/store/resume_point.h"

namespace gradfuzz {

/// What was asked of a run.
struct Order {
  /// All that decides the cases besides the engine, the seed and the shard.
  std::string recipe;
  /// If there is none, the run takes one that the store has not used for this engine and shard.
  std::optional<uint64_t> seed;
  Shard shard;
  /// The label under which runs count as one night. By default a run is a night of its own.
  std::string night;
  int jobs = 1;
  // Generating ends with whichever of these comes first.
  std::optional<double> seconds;
  std::optional<uint64_t> cases;
};

/// One run's rows in a store. If the store's last run of the same order did not come to its end,
/// this one takes up where that stopped.
class Journal {
 public:
  Journal(const Store& store, const EngineInfo& engine, const Order& order, uint64_t value_sets);

  uint64_t seed() const { return seed_; }
  const std::string& night() const { return night_; }
  bool resumes() const { return resumes_; }
  /// The first case of the shard that is past the budget.
  uint64_t last_case() const { return last_case_; }
  double seconds() const { return seconds_; }
  ResumePoint& resume_point() { return *resume_point_; }

  /// With `files`, saves those too. Once it returns, the finding outlives any crash.
  Store::Saved note(const Occurrence& occurrence, const Files& files = {});
  /// `spent` is of the budget of time.
  void checkpoint(const Summary& summary, double spent, bool finished);

 private:
  Place take_up(const Order& order, const std::string& recipe, const std::string& budget,
                uint64_t value_sets, std::string& earlier);
  void write_occurrence(const Occurrence& occurrence);

  const Store& store_;
  std::string engine_;
  std::string id_;
  uint64_t seed_ = 1;
  std::string night_;
  bool resumes_ = false;
  uint64_t last_case_;
  double seconds_;
  std::unique_ptr<ResumePoint> resume_point_;
};

}  // namespace gradfuzz
