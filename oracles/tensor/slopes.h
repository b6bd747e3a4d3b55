#pragma once

#include <optional>

#include "oracles/tensor/reference.h"

/// Finite differences of the reference's own values, as a second opinion on its derivatives. A
/// second derivative is the difference of a first one.
namespace gradfuzz {

struct ResultElement {
  ValueId result = kAbsent;
  size_t element = 0;
};

/// The slope that this element should be. On a kink its error covers both sides, and it is not
/// finite if the reference has no answer nearby.
Ball slope_at(Reference& reference, ResultElement at);

/// Whether a slope is sharp enough to rule the number out.
bool rules_out(Ball slope, double number);

/// Moves all elements that the query differentiates in at once, along a random direction. If the
/// reference's derivatives disagree with the difference, it looks for one element that is to blame.
std::optional<ResultElement> find_wrong_slope(Reference& reference, const Query& query);

}  // namespace gradfuzz
