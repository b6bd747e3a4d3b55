#pragma once

#include "ops/table/families/shorthand.h"

/// What the files of losses share.
namespace gradfuzz {

/// Losses on a class or a sequence of classes for each row.
std::vector<Op> class_loss_ops();

inline constexpr OperandSpec kLossWeight{"weight", Role::kConstant, true};

/// Gives an op its last attribute, `reduction`, and draws it.
Op with_reduction(Op op, const std::vector<std::string>& choices = {"mean", "sum", "none"});
/// Applies that attribute. A mean divides the sum by `count`.
Tensor reduced_loss(Tensor losses, const Call& c, const Scalar& count);
/// Makes a loss of an op whose `forward` gives the terms.
Op loss(Op terms);

void draw_loss_weight(Draw& d, const Shape& shape);
/// An optional operand of this shape, or ones.
Tensor weight_or_ones(const Call& c, size_t operand, const Shape& shape);

inline Scalar hinge(const Scalar& x) { return join(x, 0, zero, std::identity()); }

}  // namespace gradfuzz
