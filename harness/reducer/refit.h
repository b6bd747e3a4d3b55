#pragma once

#include "ops/ir/case.h"
#include "ops/rewrites/edit.h"

namespace gradfuzz {

/// What becomes of a tensor that is an output more than once.
enum class Repeats : uint8_t { kMerged, kKept };

/// Mends what an edit leaves dangling, so that passes can stay small: drops outputs and parts of
/// queries that name what is gone, removes what is unused, and resizes directions to fit. Throws
/// InvalidCase if the program itself is broken.
void refit(Case& c);
/// The part of that which does not run the program. It leaves the directions as they are.
void prune(Case& c, Repeats repeats = Repeats::kMerged);

/// How the directions of the first of the standard queries are filled.
enum class DirectionStyle : uint8_t { kOrdinary, kEvenZeros, kOddZeros, kBroadcast, kStrided };

/// Replaces the queries by the plainest in this mode: of every output, in every differentiated
/// input, and at second order in the inner directions too.
void ask_standard_queries(Case& c, Mode mode, DirectionStyle style = DirectionStyle::kOrdinary);

/// The most involved mode among the queries.
Mode deepest_mode(const Case& c);

}  // namespace gradfuzz
