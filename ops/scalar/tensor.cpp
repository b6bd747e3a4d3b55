#include "ops/scalar/tensor.h"

#include <algorithm>

#include "ops/ir/error.h"

namespace gradfuzz {
namespace {

/// A tensor's axes, split into those inside a lane and those that tell lanes apart.
struct Lanes {
  std::vector<bool> inside;
  Shape outer_shape, outer_strides, inner_shape, inner_strides;

  Lanes(const Tensor& x, const Axes& axes) : inside(std::max<int64_t>(x.rank(), 1), axes.empty()) {
    for (const int64_t axis : axes) {
      const int64_t wrapped = wrap_axis(axis, std::ssize(inside));
      if (inside[wrapped]) reject("axis {} is given twice", wrapped);
      inside[wrapped] = true;
    }
    const Shape strides = row_major_strides(x.shape);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      (inside[axis] ? inner_shape : outer_shape).push_back(x.shape[axis]);
      (inside[axis] ? inner_strides : outer_strides).push_back(strides[axis]);
    }
    if (Hollow::is_on()) Hollow::current().note_lane(element_count(inner_shape));
  }

  template <class Visit>
  void for_each(const Tensor& x, Visit&& visit) const {
    std::vector<Scalar> lane;
    for_each_offset(outer_shape, outer_strides, 0, [&](int64_t start) {
      lane.clear();
      for_each_offset(inner_shape, inner_strides, start,
                      [&](int64_t at) { lane.push_back(x.data[at]); });
      visit(lane, start);
    });
  }
};

void note_check() {
  if (Hollow::is_on()) ++Hollow::current().checks;
}

/// False only if each stride steps past all that the smaller ones reach.
bool may_overlap(const Shape& shape, const Shape& strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(strides[axis], shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

}  // namespace

Tensor::Tensor(Shape zeros_of) : shape(std::move(zeros_of)) {
  Hollow::is_on() ? Hollow::current().note_tensor(element_count(shape))
                  : data.resize(element_count(shape));
}

void expect_indices(const Tensor& index, int64_t bound, int64_t least) {
  const IndexFacts& facts = index.indices;
  if (!Hollow::is_on() || index.size() == 0 || facts.greatest < facts.least) return;
  if (facts.least < static_cast<double>(least) || facts.greatest >= static_cast<double>(bound))
    reject("indices from {} to {} are out of range for size {}", facts.least, facts.greatest,
           bound);
  note_check();
}

void expect_distinct(const Tensor& index, int64_t first, int64_t last) {
  if (!Hollow::is_on() || index.indices.distinct_from <= first) return;
  if (first != last || (index.indices.distinct_along >> first & 1) == 0)
    reject("an index may repeat, so no one write wins");
}

Tensor hollow_sums(Shape shape, int64_t terms) {
  Tensor result(std::move(shape));
  Hollow::current().note_lane(terms);
  Hollow::current().products += static_cast<double>(result.size()) * static_cast<double>(terms);
  return result;
}

int64_t wrap_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) reject("axis {} is out of range for {} axes", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

int64_t index_below(const Scalar& index, int64_t bound) {
  if (index.value() < 0 || index.value() >= static_cast<double>(bound)) {
    reject("index {} is out of range for size {}", index.value(), bound);
  }
  return static_cast<int64_t>(index.value());
}

void expect_rank(const Tensor& tensor, const char* role, int64_t min, int64_t max) {
  if (tensor.rank() < min) {
    reject("{} has shape {}, but needs at least {} axes", role, to_text(tensor.shape), min);
  }
  if (tensor.rank() > max) {
    reject("{} has shape {}, but may have at most {} axes", role, to_text(tensor.shape), max);
  }
}

void expect_shape(const Tensor& tensor, const char* role, const Shape& shape) {
  if (tensor.shape != shape) {
    reject("{} has shape {}, but needs {}", role, to_text(tensor.shape), to_text(shape));
  }
  note_check();
}

Tensor strided(const Tensor& x, Shape shape, const Shape& strides, int64_t offset) {
  Tensor result(std::move(shape));
  if (Hollow::is_on()) Hollow::current().overlaps |= may_overlap(result.shape, strides);
  Scalar* next = result.data.data();
  for_each_offset(result.shape, strides, offset, [&](int64_t at) { *next++ = x.data[at]; });
  return result;
}

Tensor reshaped(Tensor x, Shape shape) {
  if (element_count(shape) != x.size()) {
    reject("shape {} cannot become {}", to_text(x.shape), to_text(shape));
  }
  x.shape = std::move(shape);
  return x;
}

Tensor permuted(const Tensor& x, const Axes& order) {
  const Shape from = row_major_strides(x.shape);
  Shape shape;
  Shape strides;
  for (const int64_t axis : order) {
    shape.push_back(x.shape[axis]);
    strides.push_back(from[axis]);
  }
  return strided(x, std::move(shape), strides);
}

Tensor sliced(const Tensor& x, int64_t axis, int64_t start, int64_t length, int64_t step) {
  Shape shape = x.shape;
  Shape strides = row_major_strides(x.shape);
  const int64_t offset = start * strides[axis];
  shape[axis] = length;
  strides[axis] *= step;
  return strided(x, std::move(shape), strides, offset);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (!broadcasts_to(x.shape, shape)) {
    reject("shape {} does not broadcast to {}", to_text(x.shape), to_text(shape));
  }
  const Shape from = row_major_strides(x.shape);
  Shape strides(shape.size());
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (x.shape[axis] != 1) strides[shape.size() - from.size() + axis] = from[axis];
  }
  return strided(x, shape, strides);
}

Shape common_shape(const Shape& a, const Shape& b) {
  std::optional<Shape> shape = broadcast_shapes(a, b);
  if (!shape) reject("shapes {} and {} do not broadcast", to_text(a), to_text(b));
  note_check();
  return std::move(*shape);
}

Tensor reduce(const Tensor& x, const Axes& axes, bool keep_axes, const Fold& fold) {
  const Lanes lanes(x, axes);
  Tensor result(lanes.outer_shape);
  Scalar* next = result.data.data();
  lanes.for_each(x, [&](Scalars lane, int64_t) { *next++ = fold(lane); });
  if (keep_axes) {
    result.shape = x.shape;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (lanes.inside[axis]) result.shape[axis] = 1;
    }
  }
  return result;
}

Tensor map_lanes(const Tensor& x, const Axes& axes, const LaneUpdate& update) {
  const Lanes lanes(x, axes);
  Tensor result(x.shape);
  if (x.size() == 0) return result;
  lanes.for_each(x, [&](std::span<Scalar> lane, int64_t start) {
    update(lane);
    const Scalar* next = lane.data();
    for_each_offset(lanes.inner_shape, lanes.inner_strides, start,
                    [&](int64_t at) { result.data[at] = *next++; });
  });
  return result;
}

}  // namespace gradfuzz
