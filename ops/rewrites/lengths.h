#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ops/ir/case.h"

/// Changing the length of an axis, and with it whatever has to follow. No op says what that is: the
/// program is run on shapes alone, and each complaint is met by the change that gets it further.
namespace gradfuzz {

/// A number of a case that says how long something is.
struct Length {
  int64_t* value = nullptr;
  /// Either an axis of this input,
  Input* input = nullptr;
  size_t axis = 0;
  /// or an attribute of this call, or an item of one.
  const Statement* call = nullptr;
  std::string_view attribute;
};

/// They point into the case. The axes come first, in the order of the inputs.
std::vector<Length> lengths_of(Case& c);

/// The valid case in which the length at this position is `to`, if one is found. An input with data
/// can only be cropped. Recipes of indices are made to reach as far as they may.
std::optional<Case> with_length(const Case& c, size_t position, int64_t to);
/// The same, for the first of `to` and the next few numbers that fits, as some lengths must be even
/// or a multiple of a count of groups. It gives up at the length that the case has.
std::optional<Case> with_length_from(const Case& c, size_t position, int64_t to);

/// Makes each recipe of indices reach as far as its ops allow, unless they set it no limit.
void stretch_indices(Case& c);

}  // namespace gradfuzz
