#pragma once

#include <algorithm>
#include <utility>

#include "ops/table/families/shorthand.h"

/// Which elements an index names, for the ops that read them and the ops that write them.
namespace gradfuzz::addressing {

inline const OperandSpec kIndexOperand{"index", Role::kIndex};

/// For each element of `index`, the offset in `x` that it names along `axis`.
inline Ints addresses(const Tensor& x, int64_t axis, const Tensor& index) {
  expect_rank(index, "index", x.rank(), x.rank());
  for (int64_t other = 0; other < x.rank(); ++other) {
    if (other != axis && index.shape[other] > x.shape[other]) {
      reject("index {} is larger than input {}", to_text(index.shape), to_text(x.shape));
    }
  }
  expect_indices(index, x.shape[axis]);
  Shape strides = row_major_strides(x.shape);
  const int64_t step = std::exchange(strides[axis], 0);
  Ints offsets;
  for_each_offset(index.shape, strides, 0, [&](int64_t start) {
    offsets.push_back(start + step * index_below(index.data[offsets.size()], x.shape[axis]));
  });
  return offsets;
}

/// A list of indices along `axis`, repeated over the other axes of `x`.
inline Tensor spread(const Tensor& index, const Tensor& x, int64_t axis) {
  expect_rank(index, "index", 1, 1);
  expect_indices(index, x.shape[axis]);
  for (const Scalar& element : index.data) index_below(element, x.shape[axis]);
  Shape shape = x.shape;
  Shape strides(shape.size());
  shape[axis] = index.size();
  strides[axis] = 1;
  return strided(index, shape, strides);
}

inline Shape draw_index_shape(Draw& d, Shape shape, int64_t axis, bool distinct) {
  const int64_t bound = shape[axis];
  for (int64_t& size : shape) size = d.chance(0.2) ? d.integer(1, size) : size;
  shape[axis] = d.integer(1, distinct ? bound : 4);
  return shape;
}

/// Draws the input, an axis and a list of indices along it. Returns the shape that they select.
inline Shape draw_selection(Draw& d, bool distinct) {
  Shape shape = d.operand(kHasElements);
  int64_t& size = shape[d.axis("dim", shape)];
  const int64_t count = d.chance(0.04) ? 0 : d.integer(1, distinct ? size : 4);
  d.indices({count}, distinct ? d.distinct(count, size) : d.repeating(count, size));
  size = count;
  return shape;
}

/// Each element is its own offset, so that an op that moves elements tells where they were.
inline Tensor numbered(const Shape& shape) {
  Tensor result(shape);
  for (size_t at = 0; at < result.data.size(); ++at) result.data[at] = static_cast<double>(at);
  return result;
}

/// `x[rows, columns]`.
inline Tensor at_pairs(const Tensor& x, const Tensor& rows, const Tensor& columns) {
  expect_rank(x, "input", 2, 8);
  expect_rank(rows, "rows", 1, 1);
  expect_shape(columns, "columns", rows.shape);
  Shape shape(x.shape.begin() + 1, x.shape.end());
  shape[0] = rows.size();
  Tensor result(shape);
  expect_indices(rows, x.shape[0]);
  expect_indices(columns, x.shape[1]);
  if (Hollow::is_on()) return result;
  const int64_t length = row_major_strides(x.shape)[1];
  for (int64_t k = 0; k < rows.size(); ++k) {
    const int64_t row = index_below(rows.data[k], x.shape[0]);
    const int64_t start = (row * x.shape[1] + index_below(columns.data[k], x.shape[1])) * length;
    if (x.size() > 0) std::copy_n(x.data.begin() + start, length, result.data.begin() + k * length);
  }
  return result;
}

/// Draws the operands of `at_pairs`, and returns the shape that they select.
inline Shape draw_pairs(Draw& d, bool distinct) {
  Shape shape = d.operand({.min_rank = 2, .non_empty = true});
  const int64_t bound = shape[0] * shape[1];
  const int64_t count =
      d.chance(0.04) ? 0 : d.integer(1, distinct ? std::min<int64_t>(bound, 4) : 4);
  Ints rows = distinct ? d.distinct(count, bound) : d.repeating(count, bound);
  Ints columns = rows;
  for (int64_t& row : rows) row /= shape[1];
  for (int64_t& column : columns) column %= shape[1];
  d.indices({count}, rows);
  d.indices({count}, columns);
  shape.erase(shape.begin());
  shape[0] = count;
  return shape;
}

inline std::vector<AttributeSpec> window_attributes() {
  return {integers("size", {1}), integers("stride", {1}), integer("storage_offset")};
}

/// Draws the input and the attributes of `as_strided`, and returns the size.
inline Shape draw_window(Draw& d, bool may_overlap) {
  const int64_t elements = element_count(d.operand({.non_empty = true}));
  Shape size(d.integer(1, 3));
  Shape stride(size.size());
  int64_t last = 0;
  for (const int64_t axis : d.distinct(std::ssize(size), std::ssize(size))) {
    stride[axis] = may_overlap ? d.integer(0, 3) : last + d.integer(1, 2);
    const int64_t room = stride[axis] == 0 ? 3 : 1 + (elements - 1 - last) / stride[axis];
    size[axis] = std::min(room, d.integer(1, 3));
    last += (size[axis] - 1) * stride[axis];
  }
  d.set("size", size);
  d.set("stride", stride);
  d.set("storage_offset", d.chance(0.4) ? 0 : d.integer(0, elements - 1 - last));
  return size;
}

}  // namespace gradfuzz::addressing
