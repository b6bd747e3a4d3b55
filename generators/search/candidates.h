#pragma once

#include <functional>

#include "generators/program/policy.h"

namespace gradfuzz {

/// What a case would add to this coverage.
double novelty_of(const Case& c, const Coverage& coverage);
/// The same for one op on its own inputs, whose values will be drawn again. An attribute counts for
/// more if it takes effect, as `ceil_mode` does only where a window hangs over the edge.
double novelty_of_part(const Case& part, const Coverage& coverage);

/// Of as many draws as the policy asks for, the one that would add most to its coverage.
Case most_novel(const Policy& policy, const std::function<Case()>& draw,
                double (*novelty)(const Case&, const Coverage&) = novelty_of);

}  // namespace gradfuzz
