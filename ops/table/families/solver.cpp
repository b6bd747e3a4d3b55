#include "ops/table/families/composing.h"
#include "ops/table/families/matrices.h"

namespace gradfuzz {
namespace {

using namespace matrices;
constexpr Domain kAny = Domain::kAny;

void draw_columns(Draw& d, Shape shape) {
  shape.back() = d.integer(1, 3);
  d.shaped_operand(shape, kAny);
}

Tensor lstsq(C c) {
  expect_rank(c[1], "B", c[0].rank(), c[0].rank());
  const Tensor inverted = result_of("pinv", {c[0]});
  if (batch_of(c[0].shape) != batch_of(c[1].shape)) reject("the batches differ");
  return matmul(inverted, c[1]);
}

Tensor lu_solve(C c) {
  expect_rank(c[0], "A", 2, 3);
  return result_of("solve", {c.flag("adjoint") ? adjoint(c[0]) : c[0], c[1]},
                   {{"left", c.flag("left")}});
}

void draw_lu_solve(Draw& d) {
  Shape shape = draw_square(d);
  const bool left = d.chance(0.6);
  shape.end()[left ? -1 : -2] = d.integer(1, 3);
  d.shaped_operand(shape, kAny);
  d.set("left", left);
  d.set("adjoint", d.chance(0.4));
}

Tensor triangular_solve(C c) {
  expect_rank(c[1], "A", 2, 2);
  const bool flips = c.flag("transpose");
  return result_of(
      "solve_triangular", {flips ? permuted(c[1], {1, 0}) : c[1], c[0]},
      {{"upper", c.flag("upper") != flips}, {"unitriangular", c.flag("unitriangular")}});
}

void draw_triangular_solve(Draw& d) {
  const int64_t n = draw_order(d);
  draw_columns(d, {n, n});
  d.shaped_operand({n, n}, Domain::kNonZero);
  for (const char* name : {"upper", "transpose", "unitriangular"}) d.set(name, d.chance(0.4));
}

/// The last two axes are one side of a square matrix.
Tensor as_matrix(const Tensor& a) {
  expect_rank(a, "A", 3, 3);
  return reshaped(a, {a.shape[0], a.shape[1] * a.shape[2]});
}

int64_t draw_folded(Draw& d) {
  const Shape sides = d.one_of<Shape>({{1, 2}, {2, 1}, {1, 3}, {2, 2}});
  d.shaped_operand({sides[0] * sides[1], sides[0], sides[1]}, kAny);
  return sides[0] * sides[1];
}

Tensor tensorinv(C c) {
  const Tensor inverted = result_of("inv", {as_matrix(c[0])});
  return reshaped(inverted, {c[0].shape[1], c[0].shape[2], c[0].shape[0]});
}

Tensor tensorsolve(C c) {
  expect_rank(c[1], "B", 1, 1);
  const Tensor solution = matmul(result_of("inv", {as_matrix(c[0])}), c[1]);
  return reshaped(solution, {c[0].shape[1], c[0].shape[2]});
}

/// The product of the reflectors that the columns of the first operand and `tau` stand for.
Tensor reflectors(C c, bool is_usual) {
  expect_rank(c[0], "input", 2, 2);
  expect_rank(c[1], "tau", 1, 1);
  const int64_t m = c[0].shape[0];
  if (c[1].size() == 0 || c[1].size() > c[0].shape[1] || c[0].shape[1] > m)
    reject("it needs 1 or more of tau, at least as many columns, and at least as many rows");
  if (Hollow::is_on()) return hollow_sums({m, m}, m);
  Tensor q = identity(m);
  double growth = 1;
  double longest = 1;
  for (int64_t k = 0; k < c[1].size(); ++k) {
    Tensor v = sliced(c[0], 1, k, 1);
    for (int64_t i = 0; i <= k; ++i) v.data[i] = i == k ? 1.0 : 0.0;
    const Scalar& tau = c[1].data[k];
    const Tensor pushed = map([&](X x) { return x * tau; }, matmul(q, v));
    q = map(std::minus(), q, matmul(pushed, adjoint(v)));
    // The usual derivative undoes each reflector, which a true one always allows and this may not.
    const Scalar square = sum(map(squared_magnitude, v).data);
    const double stretch = magnitude(1.0 - tau * square);
    longest = std::max(longest, square.value());
    if (!(stretch > 0.05)) ++Tape::current().hazards().unstructured;
    growth *= std::max(stretch, 1 / stretch);
  }
  if (!is_usual) return q;
  const double size = largest_in(q) * (1 + largest_in(c[0])) * growth;
  // Each derivative in tau brings the square of a reflector's length, also beside one in the input.
  Tensor both{Shape()};
  both.data[0] = sum(c[0].data) + sum(c[1].data);
  const Tensor in_input = with_dense_noise(q, c[0], size, size, size);
  const Tensor in_both = with_dense_noise(in_input, both, 0, 0, size * longest);
  return with_dense_noise(in_both, c[1], 0, size * longest, size * longest * longest);
}

int64_t draw_reflectors(Draw& d, bool may_be_fewer) {
  const int64_t m = draw_order(d);
  const int64_t n = d.integer(1, m);
  d.shaped_operand({m, n}, kAny);
  d.shaped_operand({may_be_fewer && d.chance(0.3) ? d.integer(1, n) : n}, kAny);
  return m;
}

template <bool IsUsual>
Tensor householder_product(C c) {
  const Tensor q = reflectors(c, IsUsual);
  return sliced(q, 1, 0, c[0].shape[1]);
}

template <bool IsUsual>
Tensor ormqr(C c) {
  expect_rank(c[2], "other", 2, 2);
  Tensor q = reflectors(c, IsUsual);
  expect_shape(c[1], "tau", {c[0].shape[1]});
  if (c.flag("transpose")) q = adjoint(q);
  return c.flag("left") ? matmul(q, c[2]) : matmul(c[2], q);
}

void draw_ormqr(Draw& d) {
  const int64_t m = draw_reflectors(d, false);
  const bool left = d.chance(0.5);
  d.shaped_operand(left ? Shape{m, d.integer(1, 3)} : Shape{d.integer(1, 3), m}, kAny);
  d.set("left", left);
  d.set("transpose", d.chance(0.5));
}

}  // namespace

std::vector<Op> solver_ops() {
  const std::vector<OperandSpec> system{{"A"}, {"B"}};
  return {
      {.name = "lstsq",
       .operands = system,
       .draw = [](Draw& d) { draw_columns(d, draw_rectangle(d)); },
       .forward = lstsq},
      {.name = "lu_solve",
       .operands = system,
       .attributes = {flag("left", true), flag("adjoint")},
       .draw = draw_lu_solve,
       .forward = lu_solve},
      {.name = "triangular_solve",
       .operands = {{"B"}, {"A"}},
       .attributes = {flag("upper"), flag("transpose"), flag("unitriangular")},
       .draw = draw_triangular_solve,
       .forward = triangular_solve},
      {.name = "tensorinv", .draw = draw_folded, .forward = tensorinv},
      {.name = "tensorsolve",
       .operands = system,
       .draw = [](Draw& d) { d.shaped_operand({draw_folded(d)}, kAny); },
       .forward = tensorsolve},
      {.name = "logdet",
       .draw = draw_square,
       .forward = [](C c) { return map(log, result_of("det", {c[0]})); }},
      allowing({.name = "householder_product",
                .operands = {{"input"}, {"tau"}},
                .draw = [](Draw& d) { draw_reflectors(d, true); },
                .forward = householder_product<false>},
               householder_product<true>),
      allowing({.name = "ormqr",
                .operands = {{"input"}, {"tau"}, {"other"}},
                .attributes = {flag("left", true), flag("transpose")},
                .draw = draw_ormqr,
                .forward = ormqr<false>},
               ormqr<true>),
  };
}

}  // namespace gradfuzz
