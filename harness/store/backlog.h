#pragma once

#include <filesystem>
#include <vector>

#include "harness/campaign/search.h"
#include "harness/store/store.h"

namespace gradfuzz {

/// One engine's failing cases that no run has finished reducing, in a store's `unfinished/`.
class Backlog {
 public:
  Backlog(const Store& store, const EngineInfo& engine);

  std::filesystem::path file_for(uint64_t seed, uint64_t number) const;
  static void keep(const std::filesystem::path& file, const Case& c);
  /// Leaves a mark in the file's place, so that a merge does not bring the case back.
  static void finish(const std::filesystem::path& file);
  /// Those that fall to this shard, in the order of their names.
  std::vector<std::filesystem::path> files(const Shard& shard) const;

  /// Finishes in `target` what `source` has finished. Both are folders of stores.
  static void merge_marks(const std::filesystem::path& source, const std::filesystem::path& target);

 private:
  std::filesystem::path folder_;
  std::string prefix_;
};

}  // namespace gradfuzz
