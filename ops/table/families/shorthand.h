#pragma once

#include "ops/scalar/complex.h"
#include "ops/table/families/families.h"

/// What the definitions are written in. These names are too short for families.h, which users see.
namespace gradfuzz {

using X = const Scalar&;
using C = const Call&;
using Lane = std::span<Scalar>;

inline constexpr Want kHasAxis{.min_rank = 1};
inline constexpr Want kHasElements{.min_rank = 1, .non_empty = true};

inline AttributeSpec type_attribute() {
  return choice("dtype", {"f64", "f32", "f16", "bf16", "c128", "c64"});
}

}  // namespace gradfuzz
