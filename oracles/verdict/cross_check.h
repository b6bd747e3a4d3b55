#pragma once

#include "oracles/jets/exact.h"
#include "oracles/libtorch/libtorch_oracle.h"
#include "oracles/rounding/deviation.h"
#include "oracles/verdict/judge.h"

namespace gradfuzz {

/// Second opinions on one case. An engine is wrong only where two oracles agree with each other
/// and not with it. Each method notes in the verdict who had a say, and who alone was off.
class CrossCheck {
 public:
  /// The trace is in float64, to which a narrow case `is_widened`.
  CrossCheck(const Trace& trace, const Exact& exact, bool is_widened, const EnginePair& engines,
             Verdict& verdict)
      : trace_(trace),
        exact_(exact),
        is_widened_(is_widened),
        engines_(engines),
        verdict_(verdict) {}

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
  const EnginePair& engines_;
  Verdict& verdict_;
  std::optional<Answers> libtorch_;
};

}  // namespace gradfuzz
