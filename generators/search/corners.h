#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "generators/search/points.h"

namespace gradfuzz {

/// The circumstances of a call that a report asks after, in words, such as `bias absent`,
/// `mode = nearest` or `in a loop`. There are at most 64. Not every op can meet all of its own.
std::vector<std::string> corner_names(const Op& op);

/// A bit for each of those that the point meets.
uint64_t corners_met(const Point& point);

}  // namespace gradfuzz
