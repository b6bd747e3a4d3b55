#pragma once

#include <array>
#include <cfloat>

#include "ops/ir/array.h"

namespace gradfuzz {

/// What honest arithmetic in one type may do to a number. docs/internals/judging.md gives the
/// reasons.
struct Precision {
  DType dtype;
  /// The relative error granted to one step.
  double step;
  /// The relative error with which a formula may restate a primitive's operand.
  double operand;
  /// Two numbers are told apart only if this many times their errors lie between them.
  double margin;
  /// The same, for a number and a singular point.
  double clearance;
  /// The smallest normal number. Anything below it may be zero.
  double smallest;
  /// Past this, a product of a few values or local derivatives may overflow in an honest formula.
  double near_overflow;
  /// A bound above this share of both a result and its directions leaves a comparison meaningless.
  double vacuous;
};

/// In the order of DType. Float64 can afford 64 roundings a step, for an engine that orders a
/// formula differently or whose math library is not correctly rounded. Float32 gets 8, and the
/// 16-bit types, whose functions are computed in float32, get one.
inline constexpr std::array<Precision, 4> kPrecisions = {{
    {DType::kF64, 0x1p-47, 2 * DBL_EPSILON, 1, 16, DBL_MIN, 1e100, 1e-4},
    {DType::kF32, 0x1p-21, 2 * FLT_EPSILON, 8, 16, FLT_MIN, 1e12, 1e-2},
    {DType::kF16, 0x1p-11, 2 * FLT_EPSILON, 3, 8, 0x1p-14, 40, 0.25},
    {DType::kBF16, 0x1p-8, 2 * FLT_EPSILON, 3, 4, FLT_MIN, 1e12, 0.5},
}};

/// Masks and indices are exact, and count as float64.
inline const Precision& precision_of(DType dtype) {
  return kPrecisions[is_floating(dtype) ? static_cast<size_t>(real_type(dtype)) : 0];
}

/// The gap between 1 and the next number.
inline double epsilon_of(DType dtype) {
  constexpr std::array kEpsilons = {0x1p-52, 0x1p-23, 0x1p-10, 0x1p-7};
  return kEpsilons.at(static_cast<size_t>(real_type(dtype)));
}

/// Makes arithmetic on this thread round as a type does. Outside one, it is float64.
class Rounding {
 public:
  explicit Rounding(DType dtype) : outer_(current_) { current_ = &precision_of(dtype); }
  ~Rounding() { current_ = outer_; }
  Rounding(const Rounding&) = delete;
  Rounding& operator=(const Rounding&) = delete;

  static const Precision& current() { return *current_; }

 private:
  static inline thread_local constinit const Precision* current_ = kPrecisions.data();

  const Precision* outer_;
};

inline double step_error() { return Rounding::current().step; }

}  // namespace gradfuzz
