#include "engines/native/core/layout.h"

#include <algorithm>

#include "engines/native/core/error.h"

namespace gradfuzz::native {

Words::Words(const Dims& dims) : text("[") {
  for (const int64_t size : dims) text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  text += ']';
}

std::string joined(std::initializer_list<Words> pieces) {
  std::string message;
  for (const Words& piece : pieces) message += piece.text;
  return message;
}

void Dims::insert(int64_t axis, int64_t value) {
  if (size_ == kMaxRank) fail("cannot add an axis to ", *this, ": the limit is ", kMaxRank);
  for (int64_t k = size_++; k > axis; --k) values_[k] = values_[k - 1];
  values_[axis] = value;
}

void Dims::erase(int64_t axis) {
  for (--size_; axis < size_; ++axis) values_[axis] = values_[axis + 1];
}

bool Dims::operator==(const Dims& other) const {
  return std::equal(begin(), end(), other.begin(), other.end());
}

Dims to_dims(const Ints& values) {
  Dims dims;
  for (const int64_t value : values) dims.push_back(value);
  return dims;
}

Layout Layout::packed(const Dims& shape) {
  Layout layout{shape, shape};
  int64_t stride = 1;
  for (int64_t axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] < 0) fail("shape ", shape, " has a negative size");
    layout.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

bool Layout::is_packed() const {
  int64_t stride = 1;
  for (int64_t axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] > 1 && strides[axis] != stride) return shape.product() == 0;
    stride *= shape[axis];
  }
  return true;
}

bool Layout::may_overlap() const {
  if (shape.product() == 0) return false;
  for (int64_t axis = 0; axis < shape.size(); ++axis) {
    // One step along an axis must clear everything that the finer axes can reach.
    int64_t reach = 0;
    for (int64_t finer = 0; finer < shape.size(); ++finer) {
      if (finer == axis || strides[finer] > strides[axis]) continue;
      reach += (shape[finer] - 1) * strides[finer];
    }
    if (shape[axis] > 1 && strides[axis] <= reach) return true;
  }
  return false;
}

int64_t Layout::extent() const {
  const int64_t count = shape.product();
  return count == 0 ? 0 : offset + offset_of(count - 1, shape, strides) + 1;
}

int64_t wrap_axis(std::string_view op, int64_t axis, int64_t rank) {
  const int64_t axes = std::max<int64_t>(rank, 1);
  if (axis < -axes || axis >= axes) fail(op, ": axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + axes : axis;
}

Dims common_shape(std::string_view op, const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (int64_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = shape[shape.size() - shorter.size() + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) {
      fail(op, ": shapes ", a, " and ", b, " do not broadcast");
    }
  }
  return shape;
}

Layout broadcast(std::string_view op, const Layout& layout, const Dims& shape) {
  const int64_t added = shape.size() - layout.shape.size();
  bool fits = added >= 0;
  Layout result{shape, shape, layout.offset};
  for (int64_t axis = 0; fits && axis < shape.size(); ++axis) {
    const int64_t size = axis < added ? 1 : layout.shape[axis - added];
    fits = shape[axis] >= 0 && (size == 1 || size == shape[axis]);
    result.strides[axis] = size == 1 ? 0 : layout.strides[axis - added];
  }
  if (!fits) fail(op, ": shape ", layout.shape, " does not broadcast to ", shape);
  return result;
}

}  // namespace gradfuzz::native
