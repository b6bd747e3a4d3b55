#pragma once

#include <cstdint>
#include <optional>

namespace gradfuzz {

/// What a user may set of the search.
struct Search {
  /// For each case, of which the most novel is run. With 0, coverage does not steer at all.
  std::optional<int> candidates;
  /// Whether some cases are mutants of the corpus's.
  bool mutate = true;
  /// Whether most programs run at the stage that stands in for the engine, if it has one.
  bool screens = true;
};

/// Shard `index` of `count` has the program numbers that leave that remainder.
struct Shard {
  uint64_t index = 0;
  uint64_t count = 1;

  uint64_t program_number(uint64_t position) const { return position * count + index; }
};

/// One passing case in this many goes to all three oracles.
inline constexpr uint64_t kDefaultAudit = 16;

}  // namespace gradfuzz
