#pragma once

#include <functional>

#include "generators/program/policy.h"
#include "generators/search/points.h"

namespace gradfuzz {

/// Of as many draws as the policy asks for, the one that would add most to its coverage. `blur`
/// takes out of a point what should not count.
Case most_novel(const Policy& policy, const std::function<Case()>& draw,
                const std::function<void(Point&)>& blur = {});

}  // namespace gradfuzz
