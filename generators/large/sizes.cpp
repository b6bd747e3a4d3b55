#include "generators/large/sizes.h"

#include <algorithm>
#include <array>
#include <bit>

namespace gradfuzz {
namespace {

constexpr int kLeastExponent = 9;
/// For 2^9 elements, and each next power of two up to 2^24.
constexpr std::array kBudgetWeights = {60., 80., 100., 100., 100., 100., 80., 65.,
                                       45., 28., 17.,  12.,  3.,   1.2,  0.5, 0.25};
/// Terms of products, for each element of the budget.
constexpr double kProducts = 96;
constexpr double kTensors = 24;
constexpr std::array<int64_t, 18> kLayerSizes = {
    8, 16, 24, 32, 48, 64, 64, 96, 128, 128, 192, 256, 768, 1000, 3072, 4096, 32'000, 50'257};

bool is_prime(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return false;
  }
  return true;
}

int64_t layer_sizes_up_to(int64_t most) {
  return std::ranges::upper_bound(kLayerSizes, most) - kLayerSizes.begin();
}

}  // namespace

int64_t draw_budget(int64_t most, Dice& dice) {
  const int allowed = std::bit_width(static_cast<uint64_t>(most)) - kLeastExponent;
  const size_t count = std::clamp<int>(allowed, 1, kBudgetWeights.size());
  return int64_t{1} << (kLeastExponent + dice.weighted(std::span(kBudgetWeights).first(count)));
}

bool is_within(const Extent& extent, int64_t budget) {
  const auto elements = static_cast<double>(budget);
  return extent.largest <= 1.125 * elements && extent.products <= kProducts * elements &&
         extent.elements <= std::min(kTensors * elements, 0x1.2p25);
}

int64_t draw_length(int64_t most, Dice& dice) {
  const auto power = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(most, 32, kLongestAxis))));
  if (dice.chance(0.72) || power == 32) return power + dice.one_of({-1, 0, 0, 1, 1});
  const int64_t layer = kLayerSizes.at(layer_sizes_up_to(std::max(most, power)) - 1);
  if (dice.chance(0.4) && 4 * layer > power) return layer;
  int64_t prime = dice.integer(power / 2 + 2, power - 2);
  while (!is_prime(prime)) --prime;
  return prime;
}

int64_t draw_layer_size(int64_t most, Dice& dice) {
  return kLayerSizes.at(dice.integer(0, std::max<int64_t>(layer_sizes_up_to(most), 1) - 1));
}

}  // namespace gradfuzz
