#include <algorithm>

#include "ops/families/families.h"

namespace gradfuzz {
namespace {

using X = const Scalar&;
constexpr Domain kAny = Domain::kAny;

Shape batch_of(const Shape& matrices) { return {matrices.begin(), matrices.end() - 2}; }

Shape followed_by(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Tensor matmul(Tensor a, Tensor b) {
  expect_rank(a, "the left factor", 1, 8);
  expect_rank(b, "the right factor", 1, 8);
  const bool row = a.rank() == 1;
  const bool column = b.rank() == 1;
  if (row) a.shape.insert(a.shape.begin(), 1);
  if (column) b.shape.push_back(1);
  const int64_t rows = a.shape[a.rank() - 2];
  const int64_t inner = a.shape.back();
  const int64_t columns = b.shape.back();
  if (b.shape[b.rank() - 2] != inner) {
    reject("shapes {} and {} cannot be multiplied", to_text(a.shape), to_text(b.shape));
  }
  Shape shape = common_shape(batch_of(a.shape), batch_of(b.shape));
  a = broadcast_to(a, followed_by(shape, {rows, inner}));
  b = broadcast_to(b, followed_by(shape, {inner, columns}));
  if (!row) shape.push_back(rows);
  if (!column) shape.push_back(columns);

  Tensor result(shape);
  std::vector<Scalar> terms(inner);
  for (int64_t at = 0; at < result.size(); ++at) {
    const int64_t left = at / columns * inner;
    const int64_t right = at / (rows * columns) * inner * columns + at % columns;
    for (int64_t k = 0; k < inner; ++k) terms[k] = a.data[left + k] * b.data[right + k * columns];
    result.data[at] = sum(terms);
  }
  return result;
}

void draw_matmul(Draw& d) {
  const Shape left = d.operand({.min_rank = 1, .max_rank = 4});
  if (d.chance(0.2)) return d.shaped_operand({left.back()}, kAny);
  Shape batch;
  if (d.chance(0.4)) batch = left.size() > 2 ? batch_of(left) : Shape{d.integer(1, 3)};
  for (int64_t& size : batch) size = d.chance(0.25) ? 1 : size;
  d.shaped_operand(followed_by(batch, {left.back(), d.chance(0.3) ? left.back() : d.size()}), kAny);
}

Tensor linear(const Call& c) {
  expect_rank(c[1], "weight", 2, 2);
  Tensor product = matmul(c[0], permuted(c[1], {1, 0}));
  if (!c.has(2)) return product;
  expect_shape(c[2], "bias", {c[1].shape[0]});
  return map(std::plus(), product, c[2]);
}

Tensor addmm(const Call& c) {
  expect_rank(c[1], "mat1", 2, 2);
  expect_rank(c[2], "mat2", 2, 2);
  const Tensor product = matmul(c[1], c[2]);
  return map([&](X x, X p) { return c.real("beta") * x + c.real("alpha") * p; },
             broadcast_to(c[0], product.shape), product);
}

void draw_addmm(Draw& d) {
  Shape shape = d.operand({.max_rank = 2});
  while (shape.size() < 2) shape.insert(shape.begin(), d.size());
  const int64_t inner = d.size();
  d.shaped_operand({shape[0], inner}, kAny);
  d.shaped_operand({inner, shape[1]}, kAny);
  d.set("beta", d.coefficient());
  d.set("alpha", d.coefficient());
}

/// A factorization's usual derivative is dense products and solves, whose rounding reaches every
/// element from every other, also where the exact derivative is zero.
void add_dense_noise(const Tensor& a, Tensor& lower) {
  const int64_t n = a.shape[0];
  double largest = 0;
  double pivot = INFINITY;
  for (const Scalar& x : lower.data) largest = std::max(largest, std::abs(x.value()));
  for (int64_t i = 0; i < n; ++i) pivot = std::min(pivot, lower.data[i * n + i].value());
  const double slope = largest / (pivot * pivot);
  const Scalar noise = noise_in(sum(a.data), slope, slope / (pivot * pivot));
  for (int64_t at = 0; at < lower.size(); ++at) {
    if (at % n <= at / n) lower.data[at] = lower.data[at] + noise;
  }
}

Tensor cholesky(const Call& c) {
  const Tensor& a = c[0];
  expect_rank(a, "input", 2, 2);
  const int64_t n = a.shape[0];
  expect_shape(a, "input", {n, n});
  // Engines read one triangle or both, which is the same only while the operand stays symmetric.
  expect_same_functions(a.data, permuted(a, {1, 0}).data);
  Tensor lower(a.shape);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      if (!overlap(a.data[i * n + j].number, a.data[j * n + i].number))
        reject("input is not symmetric");
      Scalar rest = 0.5 * (a.data[i * n + j] + a.data[j * n + i]);
      for (int64_t k = 0; k < j; ++k) rest = rest - lower.data[i * n + k] * lower.data[j * n + k];
      if (i == j && !(rest.value() > rest.number.error)) reject("input is not positive definite");
      lower.data[i * n + j] = i == j ? sqrt(rest) : rest / lower.data[j * n + j];
    }
  }
  add_dense_noise(a, lower);
  return lower;
}

Op triangle(const char* name, int64_t side) {
  return {.name = name,
          .attributes = {integer("diagonal")},
          .traits = kLinear | kInPlace,
          .draw =
              [](Draw& d) {
                d.operand({.min_rank = 2});
                d.set("diagonal", d.integer(-2, 2));
              },
          .forward =
              [side](const Call& c) {
                expect_rank(c[0], "input", 2, 8);
                Tensor result = c[0];
                const int64_t columns = result.shape.back();
                const int64_t rows = result.shape[result.rank() - 2];
                for (int64_t at = 0; at < result.size(); ++at) {
                  const int64_t above = at % columns - at / columns % rows - c.integer("diagonal");
                  if (above * side < 0) result.data[at] = 0.0;
                }
                return result;
              }};
}

}  // namespace

std::vector<Op> linear_algebra_ops() {
  return {
      {.name = "matmul",
       .operands = {{"input"}, {"other"}},
       .draw = draw_matmul,
       .forward = [](const Call& c) { return matmul(c[0], c[1]); }},
      {.name = "linear",
       .operands = {{"input"}, {"weight"}, {"bias", Role::kReal, true}},
       .draw =
           [](Draw& d) {
             const Shape shape = d.operand({.min_rank = 1, .max_rank = 3});
             const int64_t features = d.size();
             d.shaped_operand({features, shape.back()}, kAny);
             d.optional_operand({features});
           },
       .forward = linear},
      {.name = "addmm",
       .operands = {{"input"}, {"mat1"}, {"mat2"}},
       .attributes = {real("beta", 1), real("alpha", 1)},
       .traits = kInPlace,
       .draw = draw_addmm,
       .forward = addmm},
      {.name = "outer",
       .operands = {{"input"}, {"vec2"}},
       .draw =
           [](Draw& d) {
             d.operand({.min_rank = 1, .max_rank = 1});
             d.operand({.min_rank = 1, .max_rank = 1});
           },
       .forward =
           [](const Call& c) {
             expect_rank(c[0], "input", 1, 1);
             expect_rank(c[1], "vec2", 1, 1);
             return map(std::multiplies(), reshaped(c[0], {c[0].size(), 1}), c[1]);
           }},
      {.name = "cholesky", .draw = [](Draw& d) { d.definite_operand(); }, .forward = cholesky},
      triangle("tril", -1),
      triangle("triu", 1),
  };
}

}  // namespace gradfuzz
