#pragma once

#include "oracles/function/map.h"

/// Many kernels compute in one type and return another, so their precision has to be measured.
namespace gradfuzz::black_box {

class MeasuredPrecision {
 public:
  /// It calls the map only when it is asked.
  MeasuredPrecision(Map& map, const Site& site, Random& random)
      : map_(map), site_(site), random_(random) {}

  /// The map's type, or float32 if that is float64 and the map rounds as float32 does or worse.
  DType dtype();
  /// Whether the backward pass rounds these elements to 16 bits.
  bool has_16_bit_gradient(Span span);
  bool has_16_bit_values();

 private:
  bool is_staircase(double long_step, double short_step, double noise);
  bool gradient_rounds(Span span, double share, double share_of_terms);

  Map& map_;
  const Site& site_;
  Random& random_;
  std::optional<DType> dtype_;
  std::optional<Vector> rounding_;
};

/// The norm of the outputs times their weights.
double weighted_size(const Site& site);

}  // namespace gradfuzz::black_box
