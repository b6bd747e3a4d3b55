#pragma once

#include "ops/table/families/shorthand.h"

/// What distances, losses and reductions share.
namespace gradfuzz {

/// The norm whose order is this attribute.
Scalar p_norm(Scalars lane, const Call& c, const char* attribute = "p");
void draw_p(Draw& d);

/// The norms of `a - b + eps` along the last axis.
Tensor distances_of_rows(const Tensor& a, const Tensor& b, const Call& c, bool keep_axis = false);

/// `x`, whose domain ends at the attribute `eps`. Below it the value is clamped, and engines
/// differ on whether the derivative is.
Scalar above_eps(const Scalar& x, const Call& c);

}  // namespace gradfuzz
