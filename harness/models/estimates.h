#pragma once

#include <map>

#include "engines/engine.h"

/// Right answers with one rounding bound for each tensor, for cases too large for the scalar tape.
namespace gradfuzz {

struct TensorEstimate {
  /// In float64.
  Array right;
  double bound = 0;

  /// For a gradient that several statements contribute to.
  void add(const TensorEstimate& other);
};

struct Estimates {
  /// If the oracle gave no answer, why.
  std::string failure;
  /// For each output and each query's result.
  std::map<ValueId, TensorEstimate> of;
};

/// Runs the case twice on the oracle in float64: as it is, and with its values nudged, which shows
/// how much it magnifies rounding. docs/models.md gives the bound.
Estimates estimates_for(const Case& c, Engine& oracle);

/// The largest error in a tensor. It is infinite if the shape is wrong.
struct Gap {
  double error = 0;
  double bound = 0;
  /// The right answer has a NaN, or a number that the engine's type cannot hold.
  bool is_out_of_range = false;

  bool diverges() const { return error > bound; }
};

/// "No gradient" counts as zeros.
Gap gap_between(const std::optional<Array>& given, const TensorEstimate& estimate);

/// Of the finite elements.
double largest_magnitude(const std::vector<double>& numbers);

/// Numbers between -1 and 1 that depend on nothing but `seed`.
Array noise_like(DType dtype, const Shape& shape, uint64_t seed);

}  // namespace gradfuzz
