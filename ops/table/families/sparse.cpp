// All operands and results are dense here. An engine makes the sparse tensors inside each op.
#include "ops/table/families/composing.h"
#include "ops/table/families/products.h"

namespace gradfuzz {
namespace {

using namespace products;
constexpr Domain kAny = Domain::kAny;

/// Entries at the same place add up.
Tensor sparse_mm(C c) {
  expect_rank(c[0], "values", 1, 1);
  expect_shape(c[1], "rows", c[0].shape);
  expect_shape(c[2], "columns", c[0].shape);
  expect_rank(c[3], "dense", 2, 2);
  const Tensor zeros({c.at_least("size", 1), c[3].shape[0]});
  return matmul(result_of("index_put", {zeros, c[1], c[2], c[0]}, {{"accumulate", true}}), c[3]);
}

void draw_sparse_mm(Draw& d) {
  const Shape entries = d.operand({.min_rank = 1, .max_rank = 1, .non_empty = true});
  const int64_t rows = d.integer(1, 4);
  const int64_t inner = d.integer(1, 3);
  d.indices(entries, d.repeating(entries[0], rows));
  d.indices(entries, d.repeating(entries[0], inner));
  d.shaped_operand({inner, d.integer(1, 3)}, kAny);
  d.set("size", rows);
  d.set("layout", std::string(d.one_of({"coo", "coalesced", "csr"})));
}

Tensor sampled_addmm(C c) {
  const Tensor full = result_of("addmm", {c[0], c[2], c[3]},
                                {{"beta", c.real("beta")}, {"alpha", c.real("alpha")}});
  expect_shape(c[0], "input", full.shape);
  expect_shape(c[1], "pattern", full.shape);
  return map([](X x, X kept) { return kept.value() > 0 ? x : Scalar(0.0); }, full, c[1]);
}

void draw_sampled_addmm(Draw& d) {
  const Shape shape = d.operand({.min_rank = 2, .max_rank = 2, .non_empty = true});
  const int64_t inner = d.integer(1, 3);
  d.constant(shape, Domain::kSign);
  d.shaped_operand({shape[0], inner}, kAny);
  d.shaped_operand({inner, shape[1]}, kAny);
  d.set("beta", d.coefficient());
  d.set("alpha", d.coefficient());
}

/// An element that is zero is not stored, and gets no gradient.
Scalar stored(X x) {
  compare(x, 0.0);
  return x;
}

}  // namespace

std::vector<Op> sparse_ops() {
  const std::vector<Op> layers = layer_ops();
  // No engine has a sparse gradient for the greatest of a bag.
  Op bag = variant("sparse_embedding_bag", layers, "embedding_bag");
  bag.attributes = {choice("mode", {"sum", "mean"})};
  bag.forward = [forward = bag.forward](C c) {
    if (c.choice("mode") == "max") reject("mode must be sum or mean");
    return forward(c);
  };
  return {
      variant("sparse_embedding", layers, "embedding"),
      bag,
      {.name = "sparse_mm",
       .operands = {{"values"}, {"rows", Role::kIndex}, {"columns", Role::kIndex}, {"dense"}},
       .attributes = {integer("size", 1), choice("layout", {"coo", "coalesced", "csr"})},
       .traits = kSums | kComplex,
       .draw = draw_sparse_mm,
       .forward = sparse_mm},
      {.name = "sparse_sampled_addmm",
       .operands = {{"input"}, {"pattern", Role::kConstant}, {"mat1"}, {"mat2"}},
       .attributes = {real("beta", 1), real("alpha", 1)},
       .traits = kSums,
       .draw = draw_sampled_addmm,
       .forward = sampled_addmm},
      unary("to_sparse", stored, Domain::kNonZero, kElementwise | kLinear),
  };
}

}  // namespace gradfuzz
