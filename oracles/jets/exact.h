#pragma once

#include <map>
#include <vector>

#include "ops/interpreter/trace.h"
#include "oracles/jets/sweeps.h"

namespace gradfuzz {

/// The exact oracle: every element of every result, each with a bound on honest rounding, by
/// sweeping the jets of a trace's scalar steps. There is no step size.
class Exact {
 public:
  explicit Exact(const Trace& trace);

  /// Of an output, a direction or a query's result, in the order of an array's data.
  std::vector<Ball> elements(ValueId id) const;
  /// Of an input or a direction, after the updates.
  std::vector<Ball> final_elements(const Input& given) const;

  /// The greatest magnitude of any direction, tangent or adjoint.
  double largest() const { return largest_; }

 private:
  const Trace& trace_;
  std::map<ValueId, std::vector<Ball>> results_;
  double largest_ = 0;
};

}  // namespace gradfuzz
