#pragma once

#include <optional>

#include "ops/ir/case.h"

namespace gradfuzz {

/// The same program with short axes and no recipe, which the exact oracle can judge. Its data is
/// cut from the large case's, around the element at `index` of a tensor of `shape`, as far as the
/// axes' lengths tell which axes belong together. Nothing, if some axis cannot be shortened.
std::optional<Case> crop_around(const Case& large, const Shape& shape, const Shape& index);

/// Where that element lies in the same tensor of the crop, which has `cropped` as its shape.
int64_t offset_in_crop(const Shape& shape, const Shape& cropped, const Shape& index);

}  // namespace gradfuzz
