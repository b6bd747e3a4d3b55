#pragma once

#include <span>
#include <vector>

#include "ops/interpreter/trace.h"

/// Holding each element of a large tensor to the reference's. docs/internals/judging.md gives the
/// bound and its reasons.
namespace gradfuzz {

/// In terms.
inline constexpr double kLongSum = 256;

/// How far the runs with noise have come out from the reference, for one tensor.
struct Spread {
  /// The farthest for each element. It is infinite where a run gave no finite number.
  std::vector<double> farthest;
  /// The distances of all runs, added up for each element.
  std::vector<float> total;
  /// The squared distances of all elements and runs, added up.
  double energy = 0;
  int runs = 0;
  /// The squares of the distances that it was widened to, added up, for the widest of those.
  double widening = 0;

  void add(std::span<const double> right, std::span<const double> noisy);
  /// To at least these distances.
  void widen(std::span<const double> distances);
};

struct Comparison {
  enum class Result : uint8_t { kAgrees, kDoubtful, kWrong };

  Result result = Result::kAgrees;
  const char* doubt = "";
  /// How many elements are past their bound, and the one to report.
  size_t suspects = 0;
  size_t element = 0;
  /// The errors together are those of a 16-bit accumulator, which counts as one more suspect.
  bool drifts = false;
  Ball right;
};

/// What honest arithmetic may do to the numbers of one case.
class Tolerance {
 public:
  explicit Tolerance(const Trace& trace);

  /// The share of a number's size that it may be off by, before any noise is measured.
  double share() const { return share_; }
  /// The share by which the runs with noise move each number.
  double noise() const { return noise_; }

  /// What an op's own formula may lose in this case's type, given what it has lost in float64.
  std::vector<double> coarsened(std::vector<double> lost, std::span<const double> right,
                                bool is_composite) const;
  /// Whether the case has a long sum of a 16-bit type, which is expected to add in float32.
  bool has_long_narrow_sum() const;

  /// Whether every element is so close that there is no need to measure.
  bool is_close(std::span<const double> given, std::span<const double> right) const;

  struct Subject {
    DType dtype = DType::kF64;
    bool is_derivative = false;
    /// A step on the way to it may have overflowed, through no fault of the engine.
    bool may_overflow = false;
    /// Frameworks put it together from several kernels, each of which rounds its result.
    bool is_composite = false;
  };
  Comparison compare(std::span<const double> given, std::span<const double> right,
                     const Spread& spread, const Subject& subject) const;

 private:
  Precision precision_;
  double terms_;
  double share_;
  double noise_;
  /// What a sum of equal terms may lose, as its roundings then all go one way.
  double worst_share_;
};

/// The magnitude that this share of the finite, nonzero elements lies below, going by a sample.
double quantile_of_sizes(std::span<const double> elements, double share);

}  // namespace gradfuzz
