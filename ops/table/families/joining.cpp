#include <algorithm>

#include "ops/table/families/composing.h"

namespace gradfuzz {
namespace {

constexpr Domain kAny = Domain::kAny;
constexpr Want kVector{.min_rank = 1, .max_rank = 1, .non_empty = true};

Tensor at_least(Tensor x, int64_t rank) {
  Shape& shape = x.shape;
  if (shape.empty()) shape.push_back(1);
  if (rank > 1 && shape.size() == 1) shape.insert(shape.begin(), 1);
  if (rank > 2 && shape.size() == 2) shape.push_back(1);
  return x;
}

Op with_rank(const char* name, int64_t rank) {
  return {.name = name,
          .traits = kMayAlias,
          .draw = [](Draw& d) { d.operand({.max_rank = 3}); },
          .forward = [rank](C c) { return at_least(c[0], rank); }};
}

Op stacking(const char* name, Tensor (*prepare)(const Tensor&), int64_t axis) {
  return {.name = name,
          .operands = {{"tensors"}},
          .traits = kVariadic,
          .draw =
              [](Draw& d) {
                const Shape shape = d.operand({.max_rank = 3, .non_empty = true});
                for (int64_t more = d.integer(0, 2); more > 0; --more)
                  d.shaped_operand(shape, kAny);
              },
          .forward =
              [=](C c) {
                std::vector<Tensor> parts = operands_of(c);
                std::ranges::transform(parts, parts.begin(), prepare);
                return result_of("cat", parts, {{"dim", std::min(axis, parts[0].rank() - 1)}});
              }};
}

Tensor block_diag(C c) {
  std::vector<Tensor> blocks = operands_of(c);
  Shape shape(2);
  for (Tensor& block : blocks) {
    expect_rank(block = at_least(block, 2), "each block", 2, 2);
    shape = {shape[0] + block.shape[0], shape[1] + block.shape[1]};
  }
  Tensor result(shape);
  int64_t corner = 0;
  for (const Tensor& block : blocks) {
    const Scalar* next = block.data.data();
    for_each_offset(block.shape, {shape[1], 1}, corner,
                    [&](int64_t at) { result.data[at] = *next++; });
    corner += block.shape[0] * shape[1] + block.shape[1];
  }
  return result;
}

std::vector<Tensor> grid_of(C c) {
  expect_rank(c[0], "input", 1, 1);
  expect_rank(c[1], "other", 1, 1);
  const Shape shape{c[0].shape[0], c[1].shape[0]};
  return {strided(c[0], shape, {1, 0}), strided(c[1], shape, {0, 1})};
}

void draw_vectors(Draw& d) {
  d.operand(kVector);
  d.shaped_operand({d.integer(1, 3)}, kAny);
}

/// Of two elements each.
Tensor combinations(C c) {
  expect_rank(c[0], "input", 1, 1);
  const int64_t n = c[0].shape[0];
  const int64_t skip = c.flag("with_replacement") ? 0 : 1;
  if (Hollow::is_on()) Hollow::current().note_tensor(n * n);
  Tensor result({n * (n + 1) / 2 - skip * n, 2});
  Scalar* next = result.data.data();
  for (int64_t i = 0; i < std::ssize(c[0].data); ++i) {
    for (int64_t j = i + skip; j < n; ++j) {
      *next++ = c[0].data[i];
      *next++ = c[0].data[j];
    }
  }
  return result;
}

Op diagonal_op(const char* name, int64_t most_rank, bool flattens) {
  return {.name = name,
          .attributes = {integer("offset")},
          .draw =
              [most_rank](Draw& d) {
                d.operand({.min_rank = 1, .max_rank = most_rank, .non_empty = true});
                d.set("offset", d.integer(-1, 1));
              },
          .forward =
              [=](C c) {
                expect_rank(c[0], "input", 1, flattens ? 8 : 2);
                const Settings offset{{"offset", c.integer("offset")}};
                if (!flattens && c[0].rank() == 2) return result_of("diagonal", {c[0]}, offset);
                return result_of("diag_embed", {reshaped(c[0], {c[0].size()})}, offset);
              }};
}

}  // namespace

std::vector<Op> joining_ops() {
  const std::vector<OperandSpec> pair{{"input"}, {"other"}};
  return {
      with_rank("atleast_1d", 1),
      with_rank("atleast_2d", 2),
      with_rank("atleast_3d", 3),
      stacking(
          "hstack", [](const Tensor& x) { return at_least(x, 1); }, 1),
      stacking(
          "vstack", [](const Tensor& x) { return at_least(x, 2); }, 0),
      stacking(
          "dstack", [](const Tensor& x) { return at_least(x, 3); }, 2),
      stacking(
          "column_stack",
          [](const Tensor& x) { return x.rank() < 2 ? reshaped(x, {x.size(), 1}) : x; }, 1),
      {.name = "block_diag",
       .operands = {{"tensors"}},
       .traits = kVariadic,
       .draw =
           [](Draw& d) {
             for (int64_t count = d.integer(1, 3); count > 0; --count)
               d.operand({.max_rank = 2, .non_empty = true});
           },
       .forward = block_diag},
      {.name = "broadcast_tensors",
       .operands = pair,
       .traits = kMayAlias,
       .draw = [](Draw& d) { d.broadcast_operand(d.operand({}), kAny, true); },
       .forward =
           [](C c) {
             const Shape shape = common_shape(c[0].shape, c[1].shape);
             return listed({broadcast_to(c[0], shape), broadcast_to(c[1], shape)});
           }},
      {.name = "meshgrid",
       .operands = pair,
       .traits = kMayAlias,
       .draw = draw_vectors,
       .forward = [](C c) { return listed(grid_of(c)); }},
      {.name = "cartesian_prod",
       .operands = pair,
       .draw = draw_vectors,
       .forward =
           [](C c) {
             const Tensor pairs = result_of("stack", grid_of(c), {{"dim", int64_t{2}}});
             return reshaped(pairs, {pairs.size() / 2, 2});
           }},
      {.name = "combinations",
       .attributes = {flag("with_replacement")},
       .draw =
           [](Draw& d) {
             d.shaped_operand({d.integer(2, 4)}, kAny);
             d.set("with_replacement", d.chance(0.5));
           },
       .forward = combinations},
      diagonal_op("diag", 2, false),
      diagonal_op("diagflat", 2, true),
  };
}

}  // namespace gradfuzz
