#include "generators/search/coverage.h"

#include <algorithm>

namespace gradfuzz {
namespace {

enum Facet : uint8_t {
  kMode,
  kType,
  kCorner,
  kAllCorners,
  kValues,
  kArrangement,
  kContext,
  kLongAxes
};

uint64_t at_order(Facet facet, Mode mode) { return 2 * facet + (is_second_order(mode) ? 1 : 0); }

}  // namespace

uint32_t Coverage::cell(Table table, const Op& op, uint64_t first, uint64_t second) {
  uint64_t hash = 0;
  for (const uint64_t part : {uint64_t{op.index} + 1, first, second}) {
    hash = (hash ^ (hash >> 29) ^ part) * 0x9e3779b97f4a7c15;
  }
  return (table << kCellBits) | static_cast<uint32_t>(hash >> (64 - kCellBits));
}

std::vector<Coverage::Key> Coverage::keys_of(std::span<const Point> points) {
  std::vector<Key> keys;
  for (const Point& point : points) {
    const auto one = [&](Facet facet, uint64_t which, float weight) {
      keys.push_back({cell(kSingle, *point.op, at_order(facet, point.mode), which), weight});
    };
    const auto each = [&](Facet facet, uint64_t bits, float weight) {
      for (; bits != 0; bits &= bits - 1) one(facet, bits & ~(bits - 1), weight);
    };
    one(kMode, static_cast<uint64_t>(point.mode), 3);
    one(kType, static_cast<uint64_t>(point.dtype), 2);
    one(kAllCorners, point.corners, 1);
    each(kCorner, point.corners, 1);
    each(kValues, point.values, 1);
    each(kArrangement, point.arrangements & ~Point::kChannelsLast, 1);
    // Few ops can meet it, and those often have code of their own for it.
    each(kArrangement, point.arrangements & Point::kChannelsLast, 2);
    each(kContext, point.contexts, 2);
    one(kLongAxes, point.long_axes, 0.25F * static_cast<float>(point.long_axes));
    uint64_t rest = point.values;
    for (const uint64_t part :
         {point.arrangements, point.contexts, static_cast<uint8_t>(point.dtype),
          static_cast<uint8_t>(point.mode)}) {
      rest = rest << 8 | part;
    }
    keys.push_back({cell(kCombination, *point.op, point.corners, rest), 0.5});
    if (point.feeder != nullptr)
      keys.push_back({cell(kPair, *point.op, point.feeder->index, 0), 0.25});
  }
  std::ranges::stable_sort(keys, {}, &Key::cell);
  keys.erase(std::ranges::unique(keys, {}, &Key::cell).begin(), keys.end());
  return keys;
}

void Coverage::add(std::span<const Point> points) {
  for (const Key& key : keys_of(points)) {
    uint8_t& count = counts_[key.cell];
    if (count == 0) ++distinct_.at(key.cell >> kCellBits);
    if (count < UINT8_MAX) ++count;
  }
}

double Coverage::novelty(std::span<const Point> points) const {
  double total = 0;
  for (const Key& key : keys_of(points)) {
    const double count = counts_[key.cell];
    total += key.weight / ((1 + count) * (1 + count));
  }
  return total;
}

double Coverage::need(const Op& op, Mode mode) const {
  const double count = counts_[cell(kSingle, op, at_order(kContext, mode), Point::kOnInputs)];
  // An op with no real operand is never differentiated on inputs.
  return op.operands[0].role == Role::kMask ? 1 : 1 + 16 / ((1 + count) * (1 + count));
}

}  // namespace gradfuzz
