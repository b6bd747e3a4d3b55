#pragma once

#include <optional>
#include <vector>

#include "engines/protocol/engine.h"
#include "oracles/jets/exact.h"

namespace gradfuzz {

struct Estimate {
  /// Its error bounds both truncation and rounding, and is infinite if no stencil fits.
  Ball number;
  Derivation derivation;
};

/// The finite-difference oracle: the sum of a query result's elements, weighted by `probe`, from
/// forward passes alone. They are the engine's if one is given, and else the reference's. `exact`
/// supplies only the directions, which for a gradient penalty are earlier results.
Estimate finite_differences(const Trace& trace, const Exact& exact, ValueId result,
                            const std::vector<double>& probe, Engine* engine);

}  // namespace gradfuzz
