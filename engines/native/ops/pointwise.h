#pragma once

#include "engines/native/core/launch.h"
#include "engines/native/ops/ops.h"

namespace gradfuzz::native {

/// Launches an elementwise op and records it. The result has the first operand's type.
Tensor pointwise(std::string_view op, const Formula& formula,
                 std::initializer_list<Tensor> operands, Rule rule);

/// The rule of an op that is constant wherever it has a derivative.
inline Tensor no_gradient(const Step& /*step*/) { return {}; }
inline Tensor same_gradient(const Step& step) { return step.grad; }

}  // namespace gradfuzz::native
