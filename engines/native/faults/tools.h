#pragma once

#include "engines/native/faults/faults.h"
#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native::faults {

using C = const Call&;
using S = const Step&;
using T = const Tensor&;
/// The op as it was.
using Right = const std::function<Tensor(C)>&;

std::vector<Fault> tape_faults();
std::vector<Fault> rule_faults();
std::vector<Fault> kernel_faults();
std::vector<Fault> large_faults();

/// Replaces one op that has one result. Rules and composite ops call functions, not names, so the
/// fault shows through this op alone.
Planter replace(const char* op, Tensor (*wrong)(C, Right));

template <class WrongTape>
void replace_tape(Runtime& runtime) {
  runtime.tape = std::make_unique<WrongTape>();
}

/// The values of the first tensor, with the derivatives of the second.
Tensor differentiated_as(T value, T surrogate);
/// For the result of an op that records one node.
Tensor with_rule(T result, Rule rule);
/// The same tensor, but a gradient that passes through it is changed.
Tensor filtered(T x, std::function<Tensor(T)> change);

Call with_operand(Call call, size_t position, Tensor operand);
Call with_attribute(Call call, std::string_view name, const Attribute& value);
/// The right values, with the derivatives that the op has when an attribute is this.
Tensor as_if(C call, Right right, std::string_view name, const Attribute& value);

}  // namespace gradfuzz::native::faults
