#pragma once

#include "generators/program/dice.h"
#include "ops/interpreter/interpreter.h"

namespace gradfuzz {

inline constexpr int64_t kLongestAxis = (int64_t{1} << 20) + 1;

/// About how many elements the largest tensor of one case may have. The larger are the rarer, so
/// that each power of two gets a like share of the time.
int64_t draw_budget(int64_t most, Dice& dice);
bool is_within(const Extent& extent, int64_t budget);

/// A length of about `most` or not far below, and at least 31: a power of two or one to either
/// side, a prime, or the size of a real layer.
int64_t draw_length(int64_t most, Dice& dice);
/// A count of channels, or the size of a head or a batch, that is no more than `most` if 8 is not.
int64_t draw_layer_size(int64_t most, Dice& dice);

}  // namespace gradfuzz
