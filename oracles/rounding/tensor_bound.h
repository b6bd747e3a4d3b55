#pragma once

#include <map>

#include "engines/protocol/engine.h"
#include "oracles/rounding/deviation.h"

/// Right answers with a measured bound for each element, for cases too large for the scalar tape.
namespace gradfuzz {

struct TensorBound {
  Shape shape;
  std::vector<Ball> right;

  /// Each element has this share of its own size as its bound.
  static TensorBound of(const Array& array, double share);
  /// For a gradient that several statements contribute to.
  void add(const TensorBound& other);
};

struct TensorBounds {
  /// If the oracle gave no answer, why.
  std::string failure;
  /// For each output and each query's result.
  std::map<ValueId, TensorBound> of;
};

/// Runs the case on the oracle in float64, as it is and with its values nudged, which shows the
/// size of the terms behind each element. docs/internals/judging.md gives the bound.
TensorBounds bounds_for(const Case& c, Engine& oracle);

/// How far a tensor is off. A kernel may hold terms that no nudge shows, as `1 - y²` does, so an
/// element diverges only past its neighbours' bounds. Past its own it is a suspect.
struct Gap {
  /// Against the neighbours' bounds. Its error is infinite if the shape is wrong.
  Deviation deviation;
  /// The largest error of an element that is past its own bound, with that bound.
  Deviation suspect;
  /// The right answer has a NaN, or a number that the engine's type cannot hold.
  bool is_out_of_range = false;

  bool diverges() const { return deviation.share() > 1; }
  bool is_suspect() const { return suspect.error > 0; }
};

/// "No gradient" counts as zeros.
Gap gap_between(const std::optional<Array>& given, const TensorBound& bound);

/// Numbers between -1 and 1 that depend on nothing but `seed`.
Array noise_like(DType dtype, const Shape& shape, uint64_t seed);

}  // namespace gradfuzz
