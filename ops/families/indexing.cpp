#include <utility>

#include "ops/families/families.h"

namespace gradfuzz {
namespace {

constexpr Want kHasElements{.min_rank = 1, .non_empty = true};
const OperandSpec kIndexOperand{"index", Role::kIndex};

/// For each element of `index`, the offset in `x` that it names along `axis`.
Ints addresses(const Tensor& x, int64_t axis, const Tensor& index) {
  expect_rank(index, "index", x.rank(), x.rank());
  for (int64_t other = 0; other < x.rank(); ++other) {
    if (other != axis && index.shape[other] > x.shape[other]) {
      reject("index {} is larger than input {}", to_text(index.shape), to_text(x.shape));
    }
  }
  Shape strides = row_major_strides(x.shape);
  const int64_t step = std::exchange(strides[axis], 0);
  Ints offsets;
  for_each_offset(index.shape, strides, 0, [&](int64_t start) {
    offsets.push_back(start + step * index_below(index.data[offsets.size()], x.shape[axis]));
  });
  return offsets;
}

/// A list of indices along `axis`, repeated over the other axes of `x`.
Tensor spread(const Tensor& index, const Tensor& x, int64_t axis) {
  expect_rank(index, "index", 1, 1);
  for (const Scalar& element : index.data) index_below(element, x.shape[axis]);
  Shape shape = x.shape;
  Shape strides(shape.size());
  shape[axis] = index.size();
  strides[axis] = 1;
  return strided(index, shape, strides);
}

Tensor gathered(const Tensor& x, int64_t axis, const Tensor& index) {
  Tensor result(index.shape);
  Scalar* next = result.data.data();
  for (const int64_t at : addresses(x, axis, index)) *next++ = x.data[at];
  return result;
}

Tensor written(Tensor x, const Ints& offsets, const Tensor& source, bool accumulate) {
  std::vector<bool> taken(x.size());
  for (size_t i = 0; i < offsets.size(); ++i) {
    Scalar& target = x.data[offsets[i]];
    if (!accumulate && taken[offsets[i]]) reject("an index repeats, so no one write wins");
    taken[offsets[i]] = true;
    target = accumulate ? target + source.data[i] : source.data[i];
  }
  return x;
}

Shape draw_index_shape(Draw& d, Shape shape, int64_t axis, bool distinct) {
  const int64_t bound = shape[axis];
  for (int64_t& size : shape) size = d.chance(0.2) ? d.integer(1, size) : size;
  shape[axis] = d.integer(1, distinct ? bound : 4);
  return shape;
}

Op scattering(const char* name, bool accumulate) {
  const auto draw = [accumulate](Draw& d) {
    const Shape target = d.operand(kHasElements);
    const int64_t axis = d.axis("dim", target);
    const Shape shape = draw_index_shape(d, target, axis, !accumulate);
    Ints elements(element_count(shape));
    Shape lanes = shape;
    lanes[axis] = 1;
    const Shape strides = row_major_strides(shape);
    for_each_offset(lanes, strides, 0, [&](int64_t start) {
      const Ints lane = accumulate ? d.repeating(shape[axis], target[axis])
                                   : d.distinct(shape[axis], target[axis]);
      for (int64_t k = 0; k < shape[axis]; ++k) elements[start + k * strides[axis]] = lane[k];
    });
    d.indices(shape, elements);
    d.shaped_operand(shape, Domain::kAny);
  };
  return {.name = name,
          .operands = {{"input"}, kIndexOperand, {"src"}},
          .attributes = {integer("dim")},
          .traits = kInPlace | kLinear,
          .draw = draw,
          .forward = [accumulate](const Call& c) {
            expect_shape(c[2], "src", c[1].shape);
            return written(c[0], addresses(c[0], c.axis("dim"), c[1]), c[2], accumulate);
          }};
}

/// Draws the input, an axis and a list of indices along it. Returns the shape that they select.
Shape draw_selection(Draw& d) {
  Shape shape = d.operand(kHasElements);
  int64_t& size = shape[d.axis("dim", shape)];
  const int64_t count = d.chance(0.04) ? 0 : d.integer(1, 4);
  d.indices({count}, d.repeating(count, size));
  size = count;
  return shape;
}

Tensor index_add(const Call& c) {
  const int64_t axis = c.axis("dim");
  const Tensor index = spread(c[1], c[0], axis);
  expect_shape(c[2], "source", index.shape);
  const Tensor scaled = map([&](const Scalar& x) { return c.real("alpha") * x; }, c[2]);
  return written(c[0], addresses(c[0], axis, index), scaled, true);
}

/// Indices count the input's elements in row-major order.
Tensor put(const Call& c) {
  expect_shape(c[2], "source", c[1].shape);
  Ints offsets;
  for (const Scalar& index : c[1].data) offsets.push_back(index_below(index, c[0].size()));
  return written(c[0], offsets, c[2], c.flag("accumulate"));
}

void draw_put(Draw& d) {
  const int64_t size = element_count(d.operand({.non_empty = true}));
  const bool accumulate = d.chance(0.4);
  const int64_t count = d.integer(1, accumulate ? 4 : std::min<int64_t>(size, 4));
  d.indices({count}, accumulate ? d.repeating(count, size) : d.distinct(count, size));
  d.shaped_operand({count}, Domain::kAny);
  d.set("accumulate", accumulate);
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
       .draw = draw_selection,
       .forward =
           [](const Call& c) {
             const int64_t axis = c.axis("dim");
             return gathered(c[0], axis, spread(c[1], c[0], axis));
           }},
      scattering("scatter", false),
      scattering("scatter_add", true),
      {.name = "index_add",
       .operands = {{"input"}, kIndexOperand, {"source"}},
       .attributes = {integer("dim"), real("alpha", 1)},
       .traits = kInPlace,
       .draw =
           [](Draw& d) {
             d.shaped_operand(draw_selection(d), Domain::kAny);
             d.set("alpha", d.coefficient());
           },
       .forward = index_add},
      {.name = "put",
       .operands = {{"input"}, kIndexOperand, {"source"}},
       .attributes = {flag("accumulate")},
       .traits = kInPlace,
       .draw = draw_put,
       .forward = put},
  };
}

}  // namespace gradfuzz
