#include <array>

#include "ops/table/families/addressing.h"

namespace gradfuzz {
namespace {

using namespace addressing;

Tensor written(Tensor x, const Ints& offsets, const Tensor& source, bool accumulate) {
  std::vector<bool> taken(x.data.size());
  for (size_t i = 0; i < offsets.size(); ++i) {
    Scalar& target = x.data[offsets[i]];
    if (!accumulate && taken[offsets[i]]) reject("an index repeats, so no one write wins");
    taken[offsets[i]] = true;
    target = accumulate ? target + source.data[i] : source.data[i];
  }
  return x;
}

/// Draws the input, an axis and the index. Returns the shape of the index.
Shape draw_places(Draw& d, bool accumulate, bool is_empty = false) {
  const Shape target = d.operand(kHasElements);
  const int64_t axis = d.axis("dim", target);
  Shape shape = draw_index_shape(d, target, axis, !accumulate);
  if (is_empty) shape[axis] = 0;
  Ints elements(element_count(shape));
  Shape lanes = shape;
  lanes[axis] = 1;
  const Shape strides = row_major_strides(shape);
  for_each_offset(lanes, strides, 0, [&](int64_t start) {
    const Ints lane =
        accumulate ? d.repeating(shape[axis], target[axis]) : d.distinct(shape[axis], target[axis]);
    for (int64_t k = 0; k < shape[axis]; ++k) elements[start + k * strides[axis]] = lane[k];
  });
  d.indices(shape, elements);
  return shape;
}

void draw_scatter(Draw& d, bool accumulate) {
  d.shaped_operand(draw_places(d, accumulate), Domain::kAny);
}

void draw_partial_scatter(Draw& d, bool accumulate) {
  Shape shape = draw_places(d, accumulate, d.chance(0.1));
  for (int64_t& size : shape) size += d.chance(0.4) ? d.integer(1, 2) : 0;
  d.shaped_operand(shape, Domain::kAny);
}

/// Lets a scatter's `src` be longer than its index along any axis. The rest of it is not read.
Op reading_a_corner(Op op) {
  for (auto* definition : {&op.forward, &op.allowance.formula}) {
    if (!*definition) continue;
    *definition = [whole = *definition](const Call& c) {
      expect_rank(c[2], "src", c[1].rank(), c[1].rank());
      if (!std::ranges::equal(c[1].shape, c[2].shape, std::less_equal()))
        reject("index {} is larger than src {}", to_text(c[1].shape), to_text(c[2].shape));
      const Tensor corner = strided(c[2], c[1].shape, row_major_strides(c[2].shape));
      return whole(c.with(std::array{&c[0], &c[1], &corner}));
    };
  }
  op.traits &= ~kInPlace;
  return op;
}

Ints scattered(const Call& c) {
  expect_shape(c[2], "src", c[1].shape);
  return addresses(c[0], c.axis("dim"), c[1]);
}

Op scattering(const char* name, bool accumulate, void (*draw)(Draw&, bool)) {
  return {.name = name,
          .operands = {{"input"}, kIndexOperand, {"src"}},
          .attributes = {integer("dim")},
          .traits = kInPlace | kLinear,
          .draw = [=](Draw& d) { draw(d, accumulate); },
          .forward =
              [accumulate](const Call& c) {
                const Ints offsets = scattered(c);
                if (!accumulate) expect_distinct(c[1], c.axis("dim"), c.axis("dim"));
                return written(c[0], offsets, c[2], accumulate);
              }};
}

/// The offsets of the slices that `index` names along `dim`, which `source` must fit.
Ints selection(const Call& c) {
  const int64_t axis = c.axis("dim");
  const Tensor index = spread(c[1], c[0], axis);
  if (c.count() > 2) expect_shape(c[2], "source", index.shape);
  return addresses(c[0], axis, index);
}

Tensor index_add(const Call& c) {
  const Tensor scaled = map([&](const Scalar& x) { return c.real("alpha") * x; }, c[2]);
  return written(c[0], selection(c), scaled, true);
}

/// Indices count the input's elements in row-major order.
Tensor put(const Call& c) {
  expect_shape(c[2], "source", c[1].shape);
  expect_indices(c[1], c[0].size());
  if (!c.flag("accumulate")) expect_distinct(c[1], 0, c[1].rank() - 1);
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

Tensor index_fill(const Call& c) {
  Tensor result = c[0];
  for (const int64_t at : selection(c)) result.data[at] = c.real("value");
  return result;
}

/// Writes `source` to `places`, which were taken from `numbered(x.shape)`.
Tensor placed(const Tensor& x, const Tensor& places, const Tensor& source,
              bool accumulate = false) {
  expect_shape(source, "the source", places.shape);
  Ints offsets;
  for (const Scalar& place : places.data) offsets.push_back(index_below(place, x.size()));
  return written(x, offsets, source, accumulate);
}

Tensor index_copy(const Call& c) {
  const Ints offsets = selection(c);
  expect_distinct(c[1], 0, 0);
  return written(c[0], offsets, c[2], false);
}

Tensor index_put(const Call& c) {
  // No pair repeats if its rows or its columns do not.
  if (!c.flag("accumulate")) expect_distinct(c[c[1].indices.distinct_from == 0 ? 1 : 2], 0, 0);
  return placed(c[0], at_pairs(numbered(c[0].shape), c[1], c[2]), c[3], c.flag("accumulate"));
}

void draw_index_put(Draw& d) {
  const bool accumulate = d.chance(0.4);
  d.shaped_operand(draw_pairs(d, !accumulate), Domain::kAny);
  d.set("accumulate", accumulate);
}

Scalar folded(const std::string& how, Scalars group) {
  if (how == "sum") return sum(group);
  if (how == "mean") return mean(group);
  if (how == "amax") return maximum(group);
  if (how == "amin") return minimum(group);
  Scalar total = 1.0;
  for (const Scalar& factor : group) total = total * factor;
  return total;
}

/// Folds what is sent to each element. One that is sent nothing is folded alone.
Op reducing(const char* name, const char* source, const std::vector<std::string>& folds,
            void (*draw_operands)(Draw&), Ints (*offsets_of)(const Call&)) {
  const auto forward = [offsets_of](const Call& c) {
    Tensor result = c[0];
    std::vector<std::vector<Scalar>> groups(result.data.size());
    const Scalar* next = c[2].data.data();
    for (const int64_t at : offsets_of(c)) groups[at].push_back(*next++);
    for (size_t at = 0; at < groups.size(); ++at) {
      if (c.flag("include_self") || groups[at].empty()) groups[at].push_back(result.data[at]);
      result.data[at] = folded(c.choice("reduce"), groups[at]);
    }
    return result;
  };
  const Op op{.name = name,
              .operands = {{"input"}, kIndexOperand, {source}},
              .attributes = {integer("dim"), choice("reduce", folds), flag("include_self", true)},
              .traits = kInPlace | kMultiplies,
              .draw =
                  [=](Draw& d) {
                    draw_operands(d);
                    d.set("reduce", folds[d.integer(0, std::ssize(folds) - 1)]);
                    d.set("include_self", d.chance(0.5));
                  },
              .forward = forward};
  return allowing_division(op, [](const Call& c) { return c.choice("reduce") == "prod"; });
}

Tensor masked_scatter(const Call& c) {
  expect_shape(c[2], "source", c[0].shape);
  const Scalar* next = c[2].data.data();
  return map(
      [&](const Scalar& x, const Scalar& chosen) { return chosen.value() != 0 ? *next++ : x; },
      c[0], broadcast_to(c[1], c[0].shape));
}

void draw_masked_scatter(Draw& d) {
  const Shape shape = d.operand({});
  d.mask(shape);
  d.shaped_operand(shape, Domain::kAny);
}

/// Writes `source` to the part of `x` that the op `view` would give with the attributes of `c`.
Tensor written_through(const char* view, const Call& c, const Tensor& x, const Tensor& source) {
  const Op& op = op_named(view);
  std::vector<Attribute> attributes;
  for (const AttributeSpec& spec : op.attributes) {
    const bool is_list = std::holds_alternative<Ints>(spec.usual);
    attributes.push_back(is_list ? Attribute(c.integers(spec.name))
                                 : Attribute(c.integer(spec.name)));
  }
  const Tensor offsets = numbered(x.shape);
  const std::array operands{&offsets};
  const Tensor places = op.forward(Call(op, operands, attributes)).tensors[0];
  if (Hollow::is_on() && Hollow::current().overlaps)
    reject("an index may repeat, so no one write wins");
  return placed(x, places, source);
}

/// `draw_view` draws the input and the attributes, and returns the view's shape.
Op view_scatter(const char* view, std::vector<AttributeSpec> attributes,
                Shape (*draw_view)(Draw&)) {
  return {.name = std::string(view) + "_scatter",
          .operands = {{"input"}, {"src"}},
          .attributes = std::move(attributes),
          .traits = kLinear,
          .draw = [draw_view](Draw& d) { d.shaped_operand(draw_view(d), Domain::kAny); },
          .forward = [view](const Call& c) { return written_through(view, c, c[0], c[1]); }};
}

Shape draw_select(Draw& d) {
  Shape shape = d.operand(kHasElements);
  const int64_t axis = d.axis("dim", shape);
  d.set("index", d.integer(-shape[axis], shape[axis] - 1));
  shape.erase(shape.begin() + axis);
  return shape;
}

Shape draw_slice(Draw& d) {
  Shape shape = d.operand(kHasElements);
  int64_t& size = shape[d.axis("dim", shape)];
  const int64_t start = d.integer(0, size - 1);
  const int64_t end = d.chance(0.04) ? start : d.integer(start + 1, size + 1);
  const auto step = d.one_of<int64_t>({1, 1, 2, 3});
  d.set("start", d.maybe_from_end(start, size));
  d.set("end", end < size ? d.maybe_from_end(end, size) : end);
  d.set("step", step);
  size = (std::min(end, size) - start + step - 1) / step;
  return shape;
}

/// Returns dim1, dim2 and offset.
std::array<int64_t, 3> draw_plane(Draw& d, int64_t rank) {
  const Ints axes = d.distinct(2, rank);
  const auto offset = d.one_of<int64_t>({0, 0, 1, -1});
  d.set("dim1", d.maybe_from_end(axes[0], rank));
  d.set("dim2", d.maybe_from_end(axes[1], rank));
  d.set("offset", offset);
  return {axes[0], axes[1], offset};
}

Shape draw_diagonal(Draw& d) {
  Shape shape = d.operand({.min_rank = 2, .non_empty = true});
  const auto [rows, columns, offset] = draw_plane(d, std::ssize(shape));
  shape.push_back(
      std::min({shape[rows], shape[columns], shape[rows] + offset, shape[columns] - offset}));
  shape.erase(shape.begin() + std::max(rows, columns));
  shape.erase(shape.begin() + std::min(rows, columns));
  return shape;
}

Tensor diag_embed(const Call& c) {
  expect_rank(c[0], "input", 1, 7);
  const int64_t rows = wrap_axis(c.integer("dim1"), c[0].rank() + 1);
  const int64_t columns = wrap_axis(c.integer("dim2"), c[0].rank() + 1);
  if (rows == columns) reject("dim1 and dim2 must differ");
  const int64_t size = c[0].shape.back() + std::abs(c.integer("offset"));
  Shape shape(c[0].shape.begin(), c[0].shape.end() - 1);
  shape.insert(shape.begin() + std::min(rows, columns), size);
  shape.insert(shape.begin() + std::max(rows, columns), size);
  return written_through("diagonal", c, Tensor(shape), c[0]);
}

}  // namespace

std::vector<Op> scattering_ops() {
  const std::vector<std::string> folds = {"sum", "prod", "mean", "amax", "amin"};
  std::vector<Op> ops = {
      scattering("scatter", false, draw_scatter),
      scattering("scatter_add", true, draw_scatter),
      {.name = "index_add",
       .operands = {{"input"}, kIndexOperand, {"source"}},
       .attributes = {integer("dim"), real("alpha", 1)},
       .traits = kInPlace,
       .draw =
           [](Draw& d) {
             d.shaped_operand(draw_selection(d, false), Domain::kAny);
             d.set("alpha", d.coefficient());
           },
       .forward = index_add},
      {.name = "put",
       .operands = {{"input"}, kIndexOperand, {"source"}},
       .attributes = {flag("accumulate")},
       .traits = kInPlace,
       .draw = draw_put,
       .forward = put},
      {.name = "index_copy",
       .operands = {{"input"}, kIndexOperand, {"source"}},
       .attributes = {integer("dim")},
       .traits = kInPlace,
       .draw = [](Draw& d) { d.shaped_operand(draw_selection(d, true), Domain::kAny); },
       .forward = index_copy},
      {.name = "index_fill",
       .operands = {{"input"}, kIndexOperand},
       .attributes = {integer("dim"), real("value", 0)},
       .traits = kInPlace | kLinear,
       .draw =
           [](Draw& d) {
             draw_selection(d, false);
             d.set("value", d.coefficient());
           },
       .forward = index_fill},
      {.name = "index_put",
       .operands = {{"input"}, {"rows", Role::kIndex}, {"columns", Role::kIndex}, {"values"}},
       .attributes = {flag("accumulate")},
       .traits = kInPlace | kLinear,
       .draw = draw_index_put,
       .forward = index_put},
      reducing(
          "index_reduce", "source", {"prod", "mean", "amax", "amin"},
          [](Draw& d) { d.shaped_operand(draw_selection(d, false), Domain::kAny); }, selection),
      reducing(
          "scatter_reduce", "src", folds, [](Draw& d) { draw_scatter(d, true); }, scattered),
      reading_a_corner(scattering("partial_scatter", false, draw_partial_scatter)),
      reading_a_corner(scattering("partial_scatter_add", true, draw_partial_scatter)),
      reading_a_corner(reducing(
          "partial_scatter_reduce", "src", folds, [](Draw& d) { draw_partial_scatter(d, true); },
          scattered)),
      {.name = "masked_scatter",
       .operands = {{"input"}, {"mask", Role::kMask}, {"source"}},
       .traits = kInPlace | kLinear,
       .draw = draw_masked_scatter,
       .forward = masked_scatter},
      view_scatter("select", {integer("dim"), integer("index")}, draw_select),
      view_scatter("slice",
                   {integer("dim"), integer("start"), integer("end", 1), integer("step", 1)},
                   draw_slice),
      view_scatter("diagonal", {integer("offset"), integer("dim1"), integer("dim2", 1)},
                   draw_diagonal),
      view_scatter("as_strided", window_attributes(),
                   [](Draw& d) { return draw_window(d, false); }),
      {.name = "diag_embed",
       .attributes = {integer("offset"), integer("dim1", -2), integer("dim2", -1)},
       .traits = kLinear,
       .draw =
           [](Draw& d) {
             draw_plane(d, std::ssize(d.operand({.min_rank = 1, .max_rank = 3})) + 1);
           },
       .forward = diag_embed},
  };
  // Complex numbers have no greatest.
  for (Op& op : ops)
    op.traits |= op.attribute_index("reduce") == op.attributes.size() ? kComplex : 0U;
  return ops;
}

}  // namespace gradfuzz
