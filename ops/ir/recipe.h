#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ops/ir/array.h"

namespace gradfuzz {

/// How to draw the elements of an array, to the same bits on every machine. The draws are those of
/// NumPy's `RandomState(seed).random_sample`. docs/reference/cases.md gives the formulas.
struct Recipe {
  enum class Distribution : uint8_t {
    kUniform,
    kWhole,        // the same, rounded down
    kPermutation,  // of 0, 1, 2 and so on, over the axes from `first_axis` to `last_axis`
    kRange,        // each element is its own offset
  };
  static constexpr int kDistributionCount = 4;

  Distribution distribution = Distribution::kUniform;
  uint32_t seed = 0;
  double low = 0;
  double high = 0;
  /// The lower half of the range moves down by this much, and the upper half up.
  double gap = 0;
  /// Added to the diagonal of the last two axes.
  double diagonal = 0;
  int64_t first_axis = 0;
  int64_t last_axis = 0;
  /// Offsets, and the values that take the place of the drawn ones there.
  std::vector<std::pair<int64_t, double>> set;

  static Recipe constant(double value) { return {.low = value, .high = value}; }
  /// Of either sign, and special to no op.
  static Recipe ordinary(uint32_t seed) {
    return {.seed = seed, .low = -2, .high = 2, .gap = 0.125};
  }
  /// Inside the domain of nearly every op.
  static Recipe modest(uint32_t seed) { return {.seed = seed, .low = 0.125, .high = 0.875}; }

  bool has_bounds() const { return distribution <= Distribution::kWhole; }
  bool is_constant() const {
    return has_bounds() && low == high && gap == 0 && diagonal == 0 && set.empty();
  }
};

std::string_view name_of(Recipe::Distribution distribution);

Array from_recipe(DType dtype, Shape shape, Recipe recipe);
/// The array's recipe at another shape, without the set elements that lie outside it.
Array reshaped_recipe(const Array& array, Shape shape);
/// Times a power of two. A recipe of whole numbers stays as it is.
Array scaled(Array array, double factor);
/// Rejects a recipe that does not suit its array's type or shape.
void check_recipe(const Array& array);
/// With its elements in the place of its recipe, if it has one.
Array written_out(Array array);

/// What can be told of an index tensor without drawing it.
struct IndexFacts {
  double least = 0;
  double greatest = -1;
  /// A bit for each axis along which no index repeats.
  unsigned distinct_along = 0;
  /// No index repeats among those that differ only on this axis and the later ones.
  int64_t distinct_from = INT64_MAX;
};
IndexFacts index_facts(const Array& array);

}  // namespace gradfuzz
