// The forms of views that copy, which a compiler puts in their place, and further ways to split.
#include <algorithm>

#include "ops/table/families/composing.h"

namespace gradfuzz {
namespace {

Op copying(const char* name, const std::vector<Op>& family, std::string_view view) {
  Op op = variant(name, family, view);
  op.traits &= ~(kView | kMayAlias);
  op.operands[0].role = Role::kReal;
  return op;
}

Results in_pieces(const Tensor& x, int64_t axis, const Ints& sizes) {
  Results pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || start + size > x.shape[axis]) break;
    pieces.tensors.push_back(sliced(x, axis, start, size));
    start += size;
  }
  if (sizes.size() < 2 || pieces.tensors.size() < sizes.size() || start != x.shape[axis])
    reject("it needs two sizes or more, which add up to {}", x.shape[axis]);
  return pieces;
}

Op by_sizes(const char* name, unsigned traits) {
  return {.name = name,
          .attributes = {integers("sizes", {1, 1}), integer("dim")},
          .traits = traits,
          .draw =
              [](Draw& d) {
                const Shape shape = d.operand(kHasElements);
                int64_t left = shape[d.axis("dim", shape)];
                Ints sizes(d.integer(1, 2));
                for (int64_t& size : sizes) left -= size = d.integer(0, left);
                sizes.push_back(left);
                d.set("sizes", sizes);
              },
          .forward = [](C c) { return in_pieces(c[0], c.axis("dim"), c.integers("sizes")); }};
}

/// In two, before `index`. With no fixed axis, it has the attribute `dim`.
Op at_index(const char* name, std::optional<int64_t> fixed, int64_t least_rank) {
  Op op{.name = name, .attributes = {integer("index", 1)}, .traits = kMayAlias};
  if (!fixed) op.attributes.push_back(integer("dim"));
  op.draw = [=](Draw& d) {
    const Shape shape = d.operand({.min_rank = least_rank, .non_empty = true});
    d.set("index", d.integer(0, shape[fixed ? *fixed : d.axis("dim", shape)]));
  };
  op.forward = [=](C c) {
    expect_rank(c[0], "input", least_rank, 8);
    const int64_t axis = fixed ? *fixed : c.axis("dim");
    return in_pieces(c[0], axis, {c.integer("index"), c[0].shape[axis] - c.integer("index")});
  };
  return op;
}

Op unsafe_chunk() {
  return {.name = "unsafe_chunk",
          .attributes = {integer("dim")},
          .traits = kMayAlias,
          .draw = [](Draw& d) { d.axis("dim", d.operand(kHasElements)); },
          .forward =
              [](C c) {
                const int64_t size = c[0].shape[c.axis("dim")];
                if (size < 2) reject("the axis needs two elements");
                return in_pieces(c[0], c.axis("dim"), {size - size / 2, size / 2});
              }};
}

Op t_copy() {
  return {.name = "t_copy",
          .draw = [](Draw& d) { d.operand({.max_rank = 2}); },
          .forward =
              [](C c) {
                expect_rank(c[0], "input", 0, 2);
                return c[0].rank() == 2 ? permuted(c[0], {1, 0}) : c[0];
              }};
}

}  // namespace

std::vector<Op> copy_ops() {
  const std::vector<Op> views = view_ops();
  const std::vector<Op> shapes = shape_ops();
  return {
      copying("alias_copy", shapes, "clone"),
      copying("view_copy", shapes, "reshape"),
      copying("as_strided_copy", indexing_ops(), "as_strided"),
      copying("diagonal_copy", views, "diagonal"),
      copying("expand_copy", views, "expand"),
      copying("narrow_copy", views, "narrow"),
      copying("permute_copy", views, "permute"),
      copying("squeeze_copy", views, "squeeze"),
      copying("transpose_copy", views, "transpose"),
      copying("unbind_copy", views, "unbind"),
      copying("unfold_copy", views, "unfold"),
      copying("unsqueeze_copy", views, "unsqueeze"),
      t_copy(),
      by_sizes("split_with_sizes_copy", 0),
      by_sizes("split_with_sizes", kMayAlias),
      at_index("tensor_split", std::nullopt, 1),
      at_index("vsplit", 0, 2),
      at_index("hsplit", 1, 2),
      at_index("dsplit", 2, 3),
      variant("unsafe_split", views, "split"),
      unsafe_chunk(),
  };
}

}  // namespace gradfuzz
