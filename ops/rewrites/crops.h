#pragma once

#include <functional>

#include "ops/ir/case.h"

namespace gradfuzz {

/// Tries an edit on a copy of the current case, and says whether the result was kept. An edit may
/// leave loose ends for the caller to mend, and may throw InvalidCase.
using Offer = std::function<bool(const std::function<void(Case&)>& edit)>;

/// The elements of this shape from `corner` on.
Array window_of(const Array& array, const Shape& corner, const Shape& shape);

/// Offers inputs with shorter and fewer axes until an edit is kept, and says whether one was.
bool shrink_inputs(const Case& current, const Offer& offer);

}  // namespace gradfuzz
