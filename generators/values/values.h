#pragma once

#include "generators/program/plan.h"

namespace gradfuzz {

bool is_inside(Domain domain, double value);

/// A value that is not finite, or that rounding can move far, is no base to build on.
bool is_well_conditioned(Scalars numbers, const Precision& precision);

/// Ordinary values, or where the plan allows: exact zeros and ones, ties, tiny and huge
/// magnitudes, the domain's edges, masked logits, and singular and identity matrices.
Array draw_values(const Shape& shape, Domain domain, const Plan& plan, Dice& dice);
/// A complex array from values that were drawn for the domain.
Array with_imaginary_parts(Array real, Domain domain, const Plan& plan, Dice& dice);

/// A cotangent or tangent: ordinary, with zeros, or all ones with stride 0 as `sum()` makes it.
Input draw_direction(const Shape& shape, DType dtype, const Plan& plan, Dice& dice);

Layout draw_layout(const Shape& shape, const Plan& plan, Dice& dice);
Shape draw_shape(const Want& want, const Plan& plan, Dice& dice);

}  // namespace gradfuzz
