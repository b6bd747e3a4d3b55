#pragma once

#include "ops/case.h"

namespace gradfuzz {

/// Mends what an edit leaves dangling, so that passes can stay small: drops outputs and parts of
/// queries that name what is gone, removes what is unused, and resizes seeds to fit. Throws
/// InvalidCase if the program itself is broken.
void refit(Case& c);

/// How the seeds of the first of the standard queries are filled.
enum class SeedStyle : uint8_t { kOrdinary, kEvenZeros, kOddZeros, kBroadcast, kStrided };

/// Replaces the queries by the plainest in this mode: of every output, in every differentiated
/// input, and at second order in the inner seeds too.
void ask_standard_queries(Case& c, Mode mode, SeedStyle style = SeedStyle::kOrdinary);

/// The most involved mode among the queries.
Mode deepest_mode(const Case& c);

/// Short values that are special to no op, and differ from their neighbours.
double ordinary_value(size_t position);

}  // namespace gradfuzz
