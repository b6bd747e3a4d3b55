#include <algorithm>
#include <numeric>

#include "ops/table/families/shorthand.h"

namespace gradfuzz {
namespace {

Op identity(const char* name, unsigned traits) {
  return {.name = name,
          .traits = traits | kLinear,
          .draw = [](Draw& d) { d.operand({}); },
          .forward = [](const Call& c) { return c[0]; }};
}

void draw_reshape(Draw& d) {
  int64_t left = element_count(d.operand({}));
  Shape shape;
  for (int64_t axes = d.integer(0, 2); axes > 0; --axes) {
    int64_t size = d.integer(1, left == 0 ? 3 : left);
    while (left % size != 0) --size;
    shape.push_back(size);
    left /= size;
  }
  if (left != 1 || d.chance(0.5)) shape.push_back(left);
  d.set("shape", shape);
}

Tensor flatten(const Call& c) {
  const int64_t first = c.axis("start_dim");
  const int64_t last = c.axis("end_dim");
  if (first > last) reject("start_dim comes after end_dim");
  Shape shape = c[0].shape;
  shape[first] = element_count({shape.begin() + first, shape.begin() + last + 1});
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return reshaped(c[0], shape);
}

void draw_flatten(Draw& d) {
  const Shape shape = d.operand(kHasAxis);
  const int64_t rank = std::ssize(shape);
  d.set("end_dim", d.maybe_from_end(d.integer(d.axis("start_dim", shape), rank - 1), rank));
}

Tensor concatenated(const std::vector<Tensor>& parts, int64_t axis) {
  Shape shape = parts.front().shape;
  int64_t total = 0;
  for (const Tensor& part : parts) {
    expect_rank(part, "each tensor", std::ssize(shape), std::ssize(shape));
    shape[axis] = part.shape[axis];
    expect_shape(part, "a tensor", shape);
    total += part.shape[axis];
  }
  shape[axis] = total;
  Tensor result(shape);
  const Shape strides = row_major_strides(shape);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const Scalar* next = part.data.data();
    for_each_offset(part.shape, strides, start * strides[axis],
                    [&](int64_t at) { result.data[at] = *next++; });
    start += part.shape[axis];
  }
  return result;
}

Tensor cat(const Call& c) {
  std::vector<Tensor> parts;
  parts.reserve(c.count());
  for (size_t i = 0; i < c.count(); ++i) parts.push_back(c[i]);
  return concatenated(parts, c.axis("dim"));
}

void draw_cat(Draw& d) {
  Shape shape = d.operand(kHasAxis);
  const int64_t axis = d.axis("dim", shape);
  for (int64_t more = d.one_of({0, 1, 1, 1, 2}); more > 0; --more) {
    if (d.chance(0.4)) shape[axis] = d.integer(0, 3);
    d.shaped_operand(shape, Domain::kAny);
  }
}

Tensor stack(const Call& c) {
  const int64_t axis = wrap_axis(c.integer("dim"), c[0].rank() + 1);
  Shape shape = c[0].shape;
  shape.insert(shape.begin() + axis, 1);
  std::vector<Tensor> parts;
  for (size_t i = 0; i < c.count(); ++i) {
    expect_shape(c[i], "each tensor", c[0].shape);
    parts.push_back(reshaped(c[i], shape));
  }
  return concatenated(parts, axis);
}

void draw_stack(Draw& d) {
  const Shape shape = d.operand({.max_rank = 4});
  d.set("dim", d.integer(-std::ssize(shape) - 1, std::ssize(shape)));
  for (int64_t more = d.one_of({0, 1, 1, 1, 2}); more > 0; --more) {
    d.shaped_operand(shape, Domain::kAny);
  }
}

Tensor flip(const Call& c) {
  if (c.integers("dims").empty()) reject("dims must name an axis");
  expect_rank(c[0], "input", 1, 8);
  return map_lanes(c[0], c.integers("dims"), std::ranges::reverse);
}

void draw_flip(Draw& d) {
  const int64_t rank = std::ssize(d.operand(kHasAxis));
  d.set("dims", d.axes(d.integer(1, rank), rank));
}

Tensor roll(const Call& c) {
  return map_lanes(c[0], {c.axis("dim")}, [&](std::span<Scalar> lane) {
    const int64_t size = std::ssize(lane);
    std::rotate(lane.begin(), lane.end() - (c.integer("shift") % size + size) % size, lane.end());
  });
}

Tensor repeat(const Call& c) {
  const Ints& repeats = c.integers("repeats");
  if (repeats.empty() || std::ssize(repeats) < c[0].rank())
    reject("repeats needs a count for each axis");
  Shape from(repeats.size() - c[0].shape.size(), 1);
  from.insert(from.end(), c[0].shape.begin(), c[0].shape.end());
  element_count(repeats);
  Shape shape = from;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= repeats[axis];
  Tensor result(shape);
  for (int64_t at = 0; at < std::ssize(result.data); ++at) {
    const Shape index = unravel(at, shape);
    int64_t source = 0;
    for (size_t axis = 0; axis < from.size(); ++axis)
      source = source * from[axis] + index[axis] % from[axis];
    result.data[at] = c[0].data[source];
  }
  return result;
}

void draw_repeat(Draw& d) {
  const Shape shape = d.operand({.max_rank = 4});
  Ints repeats(shape.size() + (shape.empty() || d.chance(0.3) ? 1 : 0));
  for (int64_t& count : repeats) count = d.one_of<int64_t>({1, 1, 2, 2, 3});
  d.set("repeats", repeats);
}

/// `pad` holds a (before, after) pair for each axis, from the last axis back. Negative ones crop.
Tensor pad(const Call& c) {
  const Ints& widths = c.integers("pad");
  if (widths.empty() || widths.size() % 2 != 0 || std::ssize(widths) > 2 * c[0].rank()) {
    reject("pad needs a pair of numbers for each of the last axes");
  }
  Tensor result = c[0];
  for (int64_t k = 0; 2 * k < std::ssize(widths); ++k) {
    const int64_t axis = result.rank() - 1 - k;
    const int64_t start = std::max<int64_t>(-widths[2 * k], 0);
    const int64_t kept = result.shape[axis] - start - std::max<int64_t>(-widths[2 * k + 1], 0);
    if (kept < 1) reject("nothing is left of axis {}", axis);
    const auto border = [&](int64_t width) {
      Shape shape = result.shape;
      shape[axis] = std::max<int64_t>(width, 0);
      return map([&](X) { return Scalar(c.real("value")); }, Tensor(shape));
    };
    result = concatenated(
        {border(widths[2 * k]), sliced(result, axis, start, kept), border(widths[2 * k + 1])},
        axis);
  }
  return result;
}

void draw_pad(Draw& d) {
  const Shape shape = d.operand(kHasElements);
  Ints widths;
  for (int64_t k = 1, axes = d.integer(1, std::min<int64_t>(std::ssize(shape), 2)); k <= axes;
       ++k) {
    widths.push_back(d.integer(shape.end()[-k] > 1 ? -1 : 0, 2));
    widths.push_back(d.integer(shape.end()[-k] > 2 ? -1 : 0, 1));
  }
  d.set("pad", widths);
  d.set("value", d.coefficient());
}

Tensor rot90(const Call& c) {
  const Ints& dims = c.integers("dims");
  if (dims.size() != 2) reject("dims must name two axes");
  const int64_t from = wrap_axis(dims[0], c[0].rank());
  const int64_t to = wrap_axis(dims[1], c[0].rank());
  if (from == to) reject("axis {} is given twice", to);
  Axes order(c[0].rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[from], order[to]);
  Tensor result = c[0];
  for (int64_t turns = (c.integer("k") % 4 + 4) % 4; turns > 0; --turns) {
    result = permuted(map_lanes(result, {to}, std::ranges::reverse), order);
  }
  return result;
}

void draw_rot90(Draw& d) {
  const int64_t rank = std::ssize(d.operand({.min_rank = 2}));
  d.set("dims", d.axes(2, rank));
  d.set("k", d.integer(-3, 4));
}

Tensor diff(const Call& c) {
  const int64_t axis = c.axis("dim");
  const int64_t n = c.at_least("n", 1);
  const int64_t size = c[0].shape[axis];
  if (n > size) reject("n is {}, but the axis has size {}", n, size);
  const Tensor differences = map_lanes(c[0], {axis}, [&](std::span<Scalar> lane) {
    for (int64_t pass = 1; pass <= n; ++pass) {
      for (int64_t i = 0; i + pass < size; ++i) lane[i] = lane[i + 1] - lane[i];
    }
  });
  return sliced(differences, axis, 0, size - n);
}

void draw_diff(Draw& d) {
  const Shape shape = d.operand(kHasElements);
  d.set("n", d.integer(1, std::clamp<int64_t>(shape[d.axis("dim", shape)] - 1, 1, 3)));
}

}  // namespace

std::vector<Op> shape_ops() {
  const std::vector<OperandSpec> tensors{{"tensors"}};
  return {
      identity("clone", kStandIn),
      identity("contiguous", kMayAlias),
      identity("detach", kMayAlias | kDetaches),
      {.name = "reshape",
       .attributes = {integers("shape")},
       .traits = kMayAlias | kLinear,
       .draw = draw_reshape,
       .forward = [](const Call& c) { return reshaped(c[0], c.integers("shape")); }},
      {.name = "flatten",
       .attributes = {integer("start_dim"), integer("end_dim", -1)},
       .traits = kMayAlias | kLinear,
       .draw = draw_flatten,
       .forward = flatten},
      {.name = "cat",
       .operands = tensors,
       .attributes = {integer("dim")},
       .traits = kVariadic | kLinear,
       .draw = draw_cat,
       .forward = cat},
      {.name = "stack",
       .operands = tensors,
       .attributes = {integer("dim")},
       .traits = kVariadic | kLinear,
       .draw = draw_stack,
       .forward = stack},
      {.name = "flip",
       .attributes = {integers("dims", {0})},
       .traits = kLinear,
       .draw = draw_flip,
       .forward = flip},
      {.name = "roll",
       .attributes = {integer("shift", 1), integer("dim")},
       .traits = kLinear,
       .draw =
           [](Draw& d) {
             d.axis("dim", d.operand(kHasAxis));
             d.set("shift", d.integer(-4, 4));
           },
       .forward = roll},
      {.name = "repeat",
       .attributes = {integers("repeats")},
       .traits = kLinear,
       .draw = draw_repeat,
       .forward = repeat},
      {.name = "pad",
       .attributes = {integers("pad", {0, 0}), real("value", 0)},
       .traits = kLinear,
       .draw = draw_pad,
       .forward = pad},
      tuned(
          "fill", {real("value", 0)}, [](Draw& d) { d.set("value", d.coefficient()); },
          [](X, const Call& c) { return Scalar(c.real("value")); }, kPointwise | kLinear),
      {.name = "copy",
       .operands = {{"input"}, {"src"}},
       .traits = kPointwise | kLinear,
       .draw = [](Draw& d) { d.broadcast_operand(d.operand({}), Domain::kAny, false); },
       .forward = [](const Call& c) { return broadcast_to(c[1], c[0].shape); }},
      {.name = "rot90",
       .attributes = {integer("k", 1), integers("dims", {0, 1})},
       .traits = kLinear,
       .draw = draw_rot90,
       .forward = rot90},
      {.name = "diff",
       .attributes = {integer("n", 1), integer("dim")},
       .traits = kLinear,
       .draw = draw_diff,
       .forward = diff},
  };
}

}  // namespace gradfuzz
