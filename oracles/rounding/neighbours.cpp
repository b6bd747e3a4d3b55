#include "oracles/rounding/neighbours.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

namespace gradfuzz {
namespace {

/// Cancellation leaves k elements each 2^g times below the rest with a chance of about 2^-gk. A gap
/// that is less likely than 2 to the minus this, and of at least so many binades, parts two groups.
constexpr int64_t kUnlikelyBits = 20;
constexpr int64_t kLeastGap = 3;
/// For normal numbers, their root mean square and their largest over their spread within binades.
constexpr Neighbours::Size kPerSpread = {4, 16};

struct Sums {
  int64_t count = 0;
  double largest = 0;
  long double squares = 0;
  /// Of the distance from one element of a binade to the next.
  long double spread = 0;
  double last = 0;

  double root_mean(long double sum) const { return static_cast<double>(std::sqrt(sum / count)); }
};

}  // namespace

size_t Neighbours::binade_of(double element) {
  return std::bit_cast<uint64_t>(std::abs(element)) >> 52;
}

Neighbours::Neighbours(std::span<const double> elements) {
  std::vector<Sums> binades(kBinades);
  for (const double element : elements) {
    if (element == 0 || !std::isfinite(element)) continue;
    const long double size = std::abs(element);
    Sums& sums = binades[binade_of(element)];
    if (sums.count++ > 0) sums.spread += (size - sums.last) * (size - sums.last);
    sums.last = std::abs(element);
    sums.largest = std::max(sums.largest, sums.last);
    sums.squares += size * size;
  }
  // Each with its lowest binade.
  std::vector<std::pair<size_t, Sums>> groups(1);
  for (size_t at = 0, below = 0; at < kBinades; ++at) {
    if (binades[at].count == 0) continue;
    const auto gap = static_cast<int64_t>(at - below) - 1;
    if (gap >= kLeastGap && gap * groups.back().second.count >= kUnlikelyBits)
      groups.emplace_back(at, Sums());
    Sums& group = groups.back().second;
    group = {group.count + binades[at].count, binades[at].largest,
             group.squares + binades[at].squares, group.spread + binades[at].spread};
    below = at;
  }
  double lent = 0;
  auto end = sizes_.end();
  for (; !groups.empty() && groups.back().second.count > 0; groups.pop_back()) {
    const auto& [first, group] = groups.back();
    std::fill(sizes_.begin() + first, end,
              Size{std::max(group.root_mean(group.squares), kPerSpread.typical * lent),
                   std::max(group.largest, kPerSpread.largest * lent)});
    end = sizes_.begin() + first;
    lent = std::max(lent, group.root_mean(group.spread));
  }
}

}  // namespace gradfuzz
