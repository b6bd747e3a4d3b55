#include "ops/rewrites/large_crop.h"

#include <algorithm>
#include <set>

#include "ops/interpreter/trace.h"
#include "ops/ir/error.h"
#include "ops/rewrites/crops.h"
#include "ops/rewrites/lengths.h"

namespace gradfuzz {
namespace {

/// With more, the scalar tape would take long.
constexpr double kMostElements = 20'000;
constexpr int64_t kShort = 5;

std::optional<Case> with_short_axes(Case c) {
  std::set<size_t> tried;
  while (true) {
    const std::vector<Length> lengths = lengths_of(c);
    std::optional<size_t> longest;
    for (size_t at = 0; at < lengths.size(); ++at) {
      if (*lengths[at].value > (longest ? *lengths[*longest].value : kShort) && !tried.contains(at))
        longest = at;
    }
    if (!longest) break;
    tried.insert(*longest);
    for (const int64_t length : {2, 5, 16}) {
      std::optional<Case> shorter =
          length < *lengths[*longest].value ? with_length_from(c, *longest, length) : std::nullopt;
      if (!shorter) continue;
      c = std::move(*shorter);
      break;
    }
  }
  const Trace trace(c);
  const Extent& extent = trace.run().extent();
  return extent.elements + extent.products <= kMostElements ? std::optional(c) : std::nullopt;
}

/// Axes are matched from the last, as broadcasting does, and then by their length alone.
Shape corner_of(const Shape& from, const Shape& to, const Shape& shape, const Shape& index) {
  Shape corner(from.size());
  for (size_t axis = 0; axis < from.size(); ++axis) {
    size_t partner = axis + shape.size() - from.size();
    if (partner >= shape.size() || shape[partner] != from[axis])
      partner = std::ranges::find(shape, from[axis]) - shape.begin();
    if (partner < shape.size()) corner[axis] = std::min(index[partner], from[axis] - to[axis]);
  }
  return corner;
}

}  // namespace

std::optional<Case> crop_around(const Case& large, const Shape& shape, const Shape& index) try {
  std::optional<Case> crop = with_short_axes(large);
  if (!crop) return std::nullopt;
  for_each_given(*crop, [&](Input& given) {
    const Array& old = large.given(given.id)->value;
    const Shape& sizes = given.value.shape;
    // Indices would point outside, and a matrix would lose its diagonal.
    const bool is_drawn_anew = old.dtype == DType::kI64 ||
                               (old.recipe && old.recipe->diagonal != 0) ||
                               !std::ranges::equal(sizes, old.shape, std::less_equal());
    given.value = is_drawn_anew ? written_out(given.value)
                                : window_of(written_out(old),
                                            corner_of(old.shape, sizes, shape, index), sizes);
  });
  const Trace validation(*crop);
  return crop;
} catch (const InvalidCase&) {
  return std::nullopt;
}

int64_t offset_in_crop(const Shape& shape, const Shape& cropped, const Shape& index) {
  const Shape corner = corner_of(shape, cropped, shape, index);
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    offset = offset * cropped[axis] + index[axis] - corner[axis];
  return offset;
}

}  // namespace gradfuzz
