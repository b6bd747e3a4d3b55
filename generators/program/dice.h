#pragma once

#include <rapidcheck/Random.h>

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace gradfuzz {

/// Draws from one RapidCheck stream. It does the arithmetic itself, as the standard distributions
/// differ between libraries. Make one draw per statement: argument order differs between compilers.
class Dice {
 public:
  explicit Dice(const rc::Random& random) : random_(random) {}

  /// From `low` to `high`, both included.
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_.next() % static_cast<uint64_t>(high - low + 1));
  }
  double fraction() { return static_cast<double>(random_.next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }
  template <class T>
  T element(const std::vector<T>& choices) {
    return choices[integer(0, std::ssize(choices) - 1)];
  }

  /// An index, in proportion to its weight. At least one weight must be positive.
  size_t weighted(std::span<const double> weights) {
    double total = 0;
    for (const double weight : weights) total += weight;
    double left = fraction() * total;
    size_t chosen = 0;
    for (size_t i = 0; i < weights.size() && left >= 0; ++i) {
      if (weights[i] > 0) chosen = i;
      left -= weights[i];
    }
    return chosen;
  }

 private:
  rc::Random random_;
};

}  // namespace gradfuzz
