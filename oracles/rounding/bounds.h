#pragma once

#include <map>
#include <vector>

#include "oracles/jets/exact.h"

namespace gradfuzz {

/// Whether `Grant::kFastAlgorithms` widens any bound of the case.
bool has_fast_algorithm(const Case& c);

/// The right answers of a case, each with how far honest rounding can move it. In float64 that is
/// the exact oracle's worst case. In a narrower type the worst case would say nothing, so the bound
/// is measured, from runs that round at random.
class Bounds {
 public:
  Bounds(const Trace& trace, const Exact& exact);

  /// Of an output or a query's result.
  std::vector<Ball> of(ValueId id) const;
  /// The same, refined first if these values are not within the bounds so far.
  std::vector<Ball> around(ValueId id, const std::vector<double>& values);
  /// The same, with the wider bounds that an alarm must pass. What lies between the two is neither
  /// passed nor reported, as the engine's formula may have more steps than the definition.
  std::vector<Ball> beyond_doubt(ValueId id) const;
  /// A few runs can come out far too close. This makes enough of them for a suspect.
  void refine();

 private:
  void sample_up_to(int count);

  const Trace& trace_;
  const Exact& exact_;
  int samples_ = 0;
  /// For each element, the sum of its squared deviations.
  std::map<ValueId, std::vector<double>> squares_;
};

}  // namespace gradfuzz
