#include "ops/table/families/addressing.h"

namespace gradfuzz {
namespace {

using namespace addressing;

Tensor gathered(const Tensor& x, int64_t axis, const Tensor& index) {
  Tensor result(index.shape);
  Scalar* next = result.data.data();
  for (const int64_t at : addresses(x, axis, index)) *next++ = x.data[at];
  return result;
}

/// Indices count the input's elements in row-major order.
Tensor take(const Call& c) {
  expect_indices(c[1], c[0].size());
  return map([&](const Scalar& index) { return c[0].data[index_below(index, c[0].size())]; }, c[1]);
}

void draw_take(Draw& d) {
  const int64_t size = element_count(d.operand({.non_empty = true}));
  Shape shape(d.integer(0, 2));
  for (int64_t& length : shape) length = d.size();
  d.indices(shape, d.repeating(element_count(shape), size));
}

/// Strides count the input's elements in row-major order, whatever its layout.
Tensor as_strided(const Call& c) {
  const Ints& size = c.integers("size");
  const Ints& stride = c.integers("stride");
  if (size.empty() || element_count(size) == 0) reject("size needs an axis and an element");
  if (stride.size() != size.size()) reject("size and stride differ in length");
  int64_t last = c.at_least("storage_offset", 0);
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (stride[axis] < 0) reject("a stride is negative");
    last += (size[axis] - 1) * stride[axis];
  }
  if (last >= c[0].size()) reject("element {} is out of range for size {}", last, c[0].size());
  return strided(c[0], size, stride, c.integer("storage_offset"));
}

Tensor repeat_interleave(const Call& c) {
  const int64_t axis = c.axis("dim");
  const int64_t repeats = c.at_least("repeats", 1);
  Tensor index({c[0].shape[axis] * repeats});
  for (int64_t at = 0; at < std::ssize(index.data); ++at) {
    const int64_t source = at / repeats;
    index.data[at] = static_cast<double>(source);
  }
  return gathered(c[0], axis, spread(index, c[0], axis));
}

}  // namespace

std::vector<Op> indexing_ops() {
  return {
      {.name = "gather",
       .operands = {{"input"}, kIndexOperand},
       .attributes = {integer("dim")},
       .draw =
           [](Draw& d) {
             const Shape source = d.operand(kHasElements);
             const int64_t axis = d.axis("dim", source);
             const Shape shape = draw_index_shape(d, source, axis, false);
             d.indices(shape, d.repeating(element_count(shape), source[axis]));
           },
       .forward = [](const Call& c) { return gathered(c[0], c.axis("dim"), c[1]); }},
      {.name = "index_select",
       .operands = {{"input"}, kIndexOperand},
       .attributes = {integer("dim")},
       .traits = kLinear,
       .draw = [](Draw& d) { draw_selection(d, false); },
       .forward =
           [](const Call& c) {
             const int64_t axis = c.axis("dim");
             return gathered(c[0], axis, spread(c[1], c[0], axis));
           }},
      {.name = "take", .operands = {{"input"}, kIndexOperand}, .draw = draw_take, .forward = take},
      {.name = "index",
       .operands = {{"input"}, {"rows", Role::kIndex}, {"columns", Role::kIndex}},
       .traits = kLinear,
       .draw = [](Draw& d) { draw_pairs(d, false); },
       .forward = [](const Call& c) { return at_pairs(c[0], c[1], c[2]); }},
      {.name = "as_strided",
       .attributes = window_attributes(),
       .traits = kMayAlias | kLinear,
       .draw = [](Draw& d) { draw_window(d, true); },
       .forward = as_strided},
      {.name = "repeat_interleave",
       .attributes = {integer("repeats", 1), integer("dim")},
       .traits = kLinear,
       .draw =
           [](Draw& d) {
             d.axis("dim", d.operand({.min_rank = 1, .max_rank = 4}));
             d.set("repeats", d.integer(1, 3));
           },
       .forward = repeat_interleave},
  };
}

}  // namespace gradfuzz
