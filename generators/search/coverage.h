#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "generators/search/points.h"

namespace gradfuzz {

/// How often each op has met each circumstance, each whole combination of them, and each other op.
/// The counts are hashed into a table of fixed size, and do not depend on the order of `add`.
class Coverage {
 public:
  /// The points of one program, in which each thing counts once.
  void add(std::span<const Point> points);

  /// How much these points would add.
  double novelty(std::span<const Point> points) const;
  /// A factor for the op's weight: large until it has been tried on inputs at this order, then 1.
  double need(const Op& op, Mode mode) const;

  /// Collisions make both a little too low.
  int64_t combinations() const { return distinct_[kCombination]; }
  int64_t pairs() const { return distinct_[kPair]; }

 private:
  enum Table : uint8_t { kSingle, kCombination, kPair };
  struct Key {
    uint32_t cell;
    float weight;
  };
  static constexpr int kCellBits = 22;

  static uint32_t cell(Table table, const Op& op, uint64_t first, uint64_t second);
  static std::vector<Key> keys_of(std::span<const Point> points);

  std::vector<uint8_t> counts_ = std::vector<uint8_t>(3 << kCellBits);
  std::array<int64_t, 3> distinct_{};
};

}  // namespace gradfuzz
