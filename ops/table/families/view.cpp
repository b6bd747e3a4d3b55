// A view's definition only moves elements. The interpreter applies it to the operand's addresses,
// which is all it takes for the result to share storage.
#include <algorithm>
#include <numeric>

#include "ops/table/families/shorthand.h"

namespace gradfuzz {
namespace {

/// A case names each piece, and a large one is to stay a few kilobytes.
constexpr int64_t kMostHollowPieces = 1024;

Op view(const char* name, std::vector<AttributeSpec> attributes, void (*draw)(Draw&),
        std::function<Results(const Call&)> forward, unsigned sharing = kView) {
  return {.name = name,
          .operands = {{"input", Role::kAny}},
          .attributes = std::move(attributes),
          .traits = sharing | kLinear,
          .draw = draw,
          .forward = std::move(forward)};
}

Tensor selected(const Tensor& x, int64_t axis, int64_t index) {
  Tensor result = sliced(x, axis, index, 1);
  result.shape.erase(result.shape.begin() + axis);
  return result;
}

Tensor transpose(const Call& c) {
  Axes order(c[0].rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[c.axis("dim0")], order[c.axis("dim1")]);
  return permuted(c[0], order);
}

void draw_two_axes(Draw& d, const char* first, const char* second) {
  const Ints axes = d.axes(2, std::ssize(d.operand({.min_rank = 2})));
  d.set(first, axes[0]);
  d.set(second, axes[1]);
}

Tensor permute(const Call& c) {
  Axes order = c.integers("dims");
  for (int64_t& axis : order) axis = wrap_axis(axis, c[0].rank());
  Axes all(c[0].rank());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(order, all)) reject("dims must name each axis once");
  return permuted(c[0], order);
}

void draw_permute(Draw& d) {
  const int64_t rank = std::ssize(d.operand(kHasAxis));
  d.set("dims", d.axes(rank, rank));
}

/// Python's `start:end:step`: bounds may count from the end, and are clipped.
Tensor slice(const Call& c) {
  const int64_t axis = c.axis("dim");
  const int64_t size = c[0].shape[axis];
  const auto clip = [size](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  const int64_t start = clip(c.integer("start"));
  const int64_t step = c.at_least("step", 1);
  const int64_t extent = std::max<int64_t>(clip(c.integer("end")) - start, 0);
  return sliced(c[0], axis, start, (extent + step - 1) / step, step);
}

void draw_slice(Draw& d) {
  const Shape shape = d.operand(kHasAxis);
  const int64_t size = shape[d.axis("dim", shape)];
  const int64_t start = d.integer(0, std::max<int64_t>(size - 1, 0));
  const int64_t end = d.chance(0.04) ? start : d.integer(start + 1, size + 1);
  d.set("start", size > 0 ? d.maybe_from_end(start, size) : start);
  d.set("end", end < size ? d.maybe_from_end(end, size) : end);
  d.set("step", d.one_of<int64_t>({1, 1, 1, 2, 2, 3}));
}

Tensor select(const Call& c) {
  const int64_t axis = c.axis("dim");
  const int64_t size = c[0].shape[axis];
  const int64_t index = c.integer("index");
  if (index < -size || index >= size) reject("index {} is out of range for size {}", index, size);
  return selected(c[0], axis, index < 0 ? index + size : index);
}

void draw_select(Draw& d) {
  const Shape shape = d.operand(kHasElements);
  const int64_t size = shape[d.axis("dim", shape)];
  d.set("index", d.integer(-size, size - 1));
}

Op computed_select() {
  Op op = view(
      "select_at", {integer("dim")},
      [](Draw& d) {
        const Shape shape = d.operand(kHasElements);
        d.index(shape[d.axis("dim", shape)]);
      },
      [](const Call& c) {
        expect_rank(c[1], "index", 0, 0);
        const int64_t axis = c.axis("dim");
        const Scalar index = Hollow::is_on() ? c[1].indices.greatest : c[1].data[0];
        expect_indices(c[1], c[0].shape[axis]);
        return selected(c[0], axis, index_below(index, c[0].shape[axis]));
      });
  op.operands.push_back({"index", Role::kIndex});
  return op;
}

Tensor squeeze(const Call& c) {
  const int64_t axis = c.axis("dim");
  return c[0].shape[axis] == 1 ? selected(c[0], axis, 0) : c[0];
}

Tensor unsqueeze(const Call& c) {
  Shape shape = c[0].shape;
  shape.insert(shape.begin() + wrap_axis(c.integer("dim"), c[0].rank() + 1), 1);
  return reshaped(c[0], shape);
}

void draw_unsqueeze(Draw& d) {
  const int64_t rank = std::ssize(d.operand({.max_rank = 4}));
  d.set("dim", d.integer(-rank - 1, rank));
}

void draw_expand(Draw& d) {
  Shape shape = d.operand({.max_rank = 4});
  for (int64_t& size : shape) size = size == 1 && d.chance(0.7) ? d.integer(1, 3) : size;
  if (shape.empty() || d.chance(0.5)) shape.insert(shape.begin(), d.integer(1, 3));
  d.set("size", shape);
}

Tensor diagonal(const Call& c) {
  const int64_t rows = c.axis("dim1");
  const int64_t columns = c.axis("dim2");
  if (rows == columns) reject("dim1 and dim2 must differ");
  const Shape& from = c[0].shape;
  const Shape steps = row_major_strides(from);
  Shape shape;
  Shape strides;
  for (int64_t axis = 0; axis < c[0].rank(); ++axis) {
    if (axis == rows || axis == columns) continue;
    shape.push_back(from[axis]);
    strides.push_back(steps[axis]);
  }
  const int64_t down = std::max<int64_t>(-c.integer("offset"), 0);
  const int64_t right = std::max<int64_t>(c.integer("offset"), 0);
  shape.push_back(std::max<int64_t>(std::min(from[rows] - down, from[columns] - right), 0));
  strides.push_back(steps[rows] + steps[columns]);
  return strided(c[0], shape, strides, down * steps[rows] + right * steps[columns]);
}

Tensor unflatten(const Call& c) {
  const int64_t axis = c.axis("dim");
  const Ints& sizes = c.integers("sizes");
  Shape shape = c[0].shape;
  if (sizes.empty() || element_count(sizes) != shape[axis]) {
    reject("sizes {} do not multiply to {}", to_text(sizes), shape[axis]);
  }
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  return reshaped(c[0], shape);
}

void draw_unflatten(Draw& d) {
  const Shape shape = d.operand({.min_rank = 1, .max_rank = 4, .non_empty = true});
  const int64_t size = shape[d.axis("dim", shape)];
  int64_t factor = d.integer(1, size);
  while (size % factor != 0) --factor;
  d.set("sizes", Ints{factor, size / factor});
}

Tensor unfold(const Call& c) {
  const int64_t axis = c.axis("dimension");
  const int64_t size = c.at_least("size", 1);
  const int64_t step = c.at_least("step", 1);
  Shape shape = c[0].shape;
  Shape strides = row_major_strides(shape);
  if (size > shape[axis]) reject("a window of {} does not fit a size of {}", size, shape[axis]);
  shape[axis] = (shape[axis] - size) / step + 1;
  shape.push_back(size);
  strides.push_back(strides[axis]);
  strides[axis] *= step;
  return strided(c[0], shape, strides);
}

void draw_unfold(Draw& d) {
  const Shape shape = d.operand({.min_rank = 1, .max_rank = 4, .non_empty = true});
  d.set("size", d.integer(1, std::min<int64_t>(shape[d.axis("dimension", shape)], 3)));
  d.set("step", d.integer(1, 3));
}

Results split(const Call& c) {
  const int64_t axis = c.axis("dim");
  const int64_t piece = c.at_least("split_size", 1);
  const int64_t size = c[0].shape[axis];
  if (size == 0) reject("axis {} is empty", axis);
  if (Hollow::is_on() && size / piece > kMostHollowPieces) reject("there are too many pieces");
  Results pieces;
  for (int64_t start = 0; start < size; start += piece) {
    pieces.tensors.push_back(sliced(c[0], axis, start, std::min(piece, size - start)));
  }
  return pieces;
}

void draw_split(Draw& d) {
  const Shape shape = d.operand(kHasElements);
  const int64_t size = shape[d.axis("dim", shape)];
  d.set("split_size", d.integer((size + 2) / 3, std::max<int64_t>(size - 1, 1)));
}

Results unbind(const Call& c) {
  const int64_t axis = c.axis("dim");
  if (c[0].shape[axis] == 0) reject("axis {} is empty", axis);
  if (Hollow::is_on() && c[0].shape[axis] > kMostHollowPieces) reject("there are too many pieces");
  Results pieces;
  for (int64_t i = 0; i < c[0].shape[axis]; ++i) pieces.tensors.push_back(selected(c[0], axis, i));
  return pieces;
}

void draw_unbind(Draw& d) {
  const Shape shape = d.operand(kHasElements);
  const int64_t shortest = std::ranges::min_element(shape) - shape.begin();
  d.set("dim", d.maybe_from_end(shortest, std::ssize(shape)));
}

Tensor narrow(const Call& c) {
  const int64_t axis = c.axis("dim");
  const int64_t size = c[0].shape[axis];
  const int64_t start = c.at_least("start", -size) + (c.integer("start") < 0 ? size : 0);
  const int64_t length = c.at_least("length", 0);
  if (start + length > size)
    reject("{} elements from {} do not fit a size of {}", length, start, size);
  return sliced(c[0], axis, start, length);
}

void draw_narrow(Draw& d) {
  const Shape shape = d.operand(kHasElements);
  const int64_t size = shape[d.axis("dim", shape)];
  const int64_t start = d.integer(0, size - 1);
  d.set("start", d.maybe_from_end(start, size));
  d.set("length", d.chance(0.04) ? 0 : d.integer(1, size - start));
}

Tensor movedim(const Call& c) {
  Axes order(c[0].rank());
  std::iota(order.begin(), order.end(), 0);
  const int64_t source = c.axis("source");
  order.erase(order.begin() + source);
  order.insert(order.begin() + c.axis("destination"), source);
  return permuted(c[0], order);
}

void draw_movedim(Draw& d) {
  const Shape shape = d.operand(kHasAxis);
  d.axis("source", shape);
  d.axis("destination", shape);
}

}  // namespace

std::vector<Op> view_ops() {
  const AttributeSpec dim = integer("dim");
  Op first_of = view("select", {dim, integer("index")}, draw_select, select);
  first_of.traits |= kStandIn;
  Op with_axis = view("unsqueeze", {dim}, draw_unsqueeze, unsqueeze);
  with_axis.traits |= kStandIn;
  return {
      with_axis,
      first_of,
      computed_select(),
      view(
          "transpose", {integer("dim0"), integer("dim1", 1)},
          [](Draw& d) { draw_two_axes(d, "dim0", "dim1"); }, transpose),
      view("permute", {integers("dims")}, draw_permute, permute),
      view("slice", {dim, integer("start"), integer("end", 1), integer("step", 1)}, draw_slice,
           slice),
      view(
          "squeeze", {dim}, [](Draw& d) { d.axis("dim", d.operand(kHasAxis)); }, squeeze),
      view("expand", {integers("size")}, draw_expand,
           [](const Call& c) { return broadcast_to(c[0], c.integers("size")); }),
      view(
          "diagonal", {integer("offset"), integer("dim1"), integer("dim2", 1)},
          [](Draw& d) {
            draw_two_axes(d, "dim1", "dim2");
            d.set("offset", d.one_of<int64_t>({0, 0, 0, 1, -1}));
          },
          diagonal),
      view("unflatten", {dim, integers("sizes")}, draw_unflatten, unflatten),
      view("unfold", {integer("dimension"), integer("size", 1), integer("step", 1)}, draw_unfold,
           unfold),
      // Frameworks forbid a recorded write to one of several views that an op returns.
      view("split", {integer("split_size", 1), dim}, draw_split, split, kMayAlias),
      view("unbind", {dim}, draw_unbind, unbind, kMayAlias),
      view("narrow", {dim, integer("start"), integer("length", 1)}, draw_narrow, narrow),
      view("movedim", {integer("source"), integer("destination")}, draw_movedim, movedim),
  };
}

}  // namespace gradfuzz
