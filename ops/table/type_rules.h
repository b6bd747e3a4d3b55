#pragma once

#include <span>
#include <vector>

#include "ops/table/op.h"

/// The type in which a call computes, by PyTorch's rules for promotion and autocast.
namespace gradfuzz {

/// Says of each op of the table whether it promotes, and what it does under autocast.
void add_type_rules(std::vector<Op>& ops);

/// Whether this operand may hold integers, which are promoted to the type of the others.
bool promotes_integers(const Op& op, size_t operand);

struct OperandType {
  DType dtype;
  /// A 0-d tensor gives way to one that has axes, as a number would.
  bool has_axes;
};

/// Of one or more operands that are neither indices nor masks. `autocast` has the regions that the
/// call is in. Throws InvalidCase if the op does not take them.
DType computing_type(const Op& op, std::span<const OperandType> operands,
                     std::span<const DType> autocast);

}  // namespace gradfuzz
