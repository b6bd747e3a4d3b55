#include "ops/table/families/composing.h"
#include "ops/table/families/products.h"

namespace gradfuzz {
namespace {

using namespace products;
constexpr Domain kAny = Domain::kAny;

Tensor addbmm(C c) {
  const Tensor term = reduce(result_of("bmm", {c[1], c[2]}), {0}, false, sum);
  if (c[1].shape[0] == 0) reject("the batch must not be empty");
  return map([&](X x, X p) { return c.real("beta") * x + c.real("alpha") * p; },
             broadcast_to(c[0], term.shape), term);
}

void draw_addbmm(Draw& d) {
  const Shape shape = d.operand({.min_rank = 2, .max_rank = 2});
  const int64_t batch = d.integer(1, 3);
  const int64_t inner = d.size();
  d.shaped_operand({batch, shape[0], inner}, kAny);
  d.shaped_operand({batch, inner, shape[1]}, kAny);
  d.set("beta", d.coefficient());
  d.set("alpha", d.coefficient());
}

Tensor vecdot(C c) {
  expect_shape(c[1], "other", c[0].shape);
  return reduce(map([](X a, X b) { return conjugate(a) * b; }, c[0], c[1]), {c.axis("dim")}, false,
                sum);
}

void draw_inner(Draw& d) {
  const int64_t length = d.operand({.min_rank = 1, .max_rank = 3}).back();
  d.shaped_operand(d.chance(0.5) ? Shape{length} : Shape{d.size(), length}, kAny);
}

Tensor multi_dot(C c) {
  if (c.count() < 2) reject("it needs two matrices or more");
  Tensor product = c[0];
  for (size_t i = 0; i < c.count(); ++i) {
    expect_rank(c[i], "each factor", i == 0 || i + 1 == c.count() ? 1 : 2, 2);
    if (i > 0) product = matmul(product, c[i]);
  }
  return product;
}

void draw_multi_dot(Draw& d) {
  int64_t rows = d.operand({.min_rank = 1, .max_rank = 2, .non_empty = true}).back();
  for (int64_t more = d.integer(1, 3); more > 0; --more) {
    const int64_t columns = d.integer(1, 3);
    d.shaped_operand(more == 1 && d.chance(0.3) ? Shape{rows} : Shape{rows, columns}, kAny);
    rows = columns;
  }
}

/// Engines take a cumulative product.
Tensor vander(C c) {
  expect_rank(c[0], "input", 1, 7);
  const Tensor column = reshaped(c[0], followed_by(c[0].shape, {1}));
  const Tensor repeated = broadcast_to(column, followed_by(c[0].shape, {c.at_least("N", 2) - 1}));
  const Settings last{{"dim", int64_t{-1}}};
  return result_of(
      "cat", {map([](X) { return Scalar(1.0); }, column), result_of("cumprod", {repeated}, last)},
      last);
}

/// Others take each power through a logarithm, which turns a complex number a little.
Tensor vander_by_powers(C c) {
  const Scalar turn = noise_of(4 * static_cast<double>(c.integer("N")));
  return map([&](X z) { return z.is_complex() ? z * make_complex(1.0 + turn, turn) : z; },
             vander(c));
}

Tensor legacy_vander(C c, Tensor (*increasing)(C)) {
  expect_rank(c[0], "input", 1, 1);
  const Tensor powers = increasing(c);
  return c.flag("increasing") ? powers : result_of("flip", {powers}, {{"dims", Ints{1}}});
}

}  // namespace

std::vector<Op> product_ops() {
  const std::vector<OperandSpec> pair{{"input"}, {"other"}};
  return {
      {.name = "addbmm",
       .operands = {{"input"}, {"batch1"}, {"batch2"}},
       .attributes = {real("beta", 1), real("alpha", 1)},
       .traits = kInPlace | kComposite,
       .draw = draw_addbmm,
       .forward = addbmm},
      {.name = "vdot",
       .operands = pair,
       .draw = [](Draw& d) { d.shaped_operand(d.operand({.min_rank = 1, .max_rank = 1}), kAny); },
       .forward = [](C c) { return result_of("dot", {map(conjugate, c[0]), c[1]}); }},
      {.name = "vecdot",
       .operands = pair,
       .attributes = {integer("dim", -1)},
       .draw =
           [](Draw& d) {
             const Shape shape = d.operand(kHasAxis);
             d.shaped_operand(shape, kAny);
             d.axis("dim", shape);
           },
       .forward = vecdot},
      {.name = "inner",
       .operands = pair,
       .draw = draw_inner,
       .forward =
           [](C c) {
             return result_of("tensordot", {c[0], c[1]},
                              {{"dims_a", Ints{-1}}, {"dims_b", Ints{-1}}});
           }},
      {.name = "multi_dot",
       .operands = {{"tensors"}},
       .traits = kVariadic | kComposite,
       .draw = draw_multi_dot,
       .forward = multi_dot},
      allowing({.name = "vander",
                .attributes = {integer("N", 2)},
                .draw =
                    [](Draw& d) {
                      d.operand({.min_rank = 1, .max_rank = 2, .non_empty = true});
                      d.set("N", d.integer(2, 4));
                    },
                .forward = vander},
               vander_by_powers),
      allowing({.name = "legacy_vander",
                .attributes = {integer("N", 2), flag("increasing")},
                .draw =
                    [](Draw& d) {
                      d.operand({.min_rank = 1, .max_rank = 1, .non_empty = true});
                      d.set("N", d.integer(2, 4));
                      d.set("increasing", d.chance(0.5));
                    },
                .forward = [](C c) { return legacy_vander(c, vander); }},
               [](C c) { return legacy_vander(c, vander_by_powers); }),
  };
}

}  // namespace gradfuzz
