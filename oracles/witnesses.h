#pragma once

#include "oracles/exact.h"
#include "oracles/judge.h"
#include "oracles/libtorch_oracle.h"

namespace gradfuzz {

/// Whether `value` is what `right` could have come out as. NaN never is.
bool agrees(double value, Ball right);

/// The element that lies farthest outside its bound, if any does. Elements with no finite bound
/// are passed over, and so are values that are not finite if `finite_only` is set.
std::optional<size_t> worst_element(const std::vector<double>& values,
                                    const std::vector<Ball>& right, bool finite_only);

/// Second opinions on one case. An engine is wrong only where two oracles agree with each other
/// and not with it. Each method notes in the verdict who had a say, and who alone was off.
class Witnesses {
 public:
  /// The trace is in float64, to which a narrow case `is_widened`.
  Witnesses(const Trace& trace, const Exact& exact, bool is_widened, const Court& court,
            Verdict& verdict)
      : trace_(trace), exact_(exact), is_widened_(is_widened), court_(court), verdict_(verdict) {}

  bool confirm_value(Defect& suspect);
  bool confirm_derivative(Defect& suspect, Effort effort);

  /// Holds the exact oracle itself to the other two, on the first `queries` queries.
  void audit(size_t queries);

 private:
  const Answers& libtorch();
  std::optional<double> libtorch_element(ValueId id, size_t element);
  std::vector<double> one_hot(ValueId id, size_t element) const;
  void audit_by_libtorch(ValueId id);
  void audit_by_differences(ValueId id);
  void blame_exact(ValueId id, const std::string& evidence);

  const Trace& trace_;
  const Exact& exact_;
  bool is_widened_;
  const Court& court_;
  Verdict& verdict_;
  std::optional<Answers> libtorch_;
};

}  // namespace gradfuzz
