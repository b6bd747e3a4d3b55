#include <algorithm>
#include <map>
#include <utility>

#include "ops/table/families/products.h"
#include "ops/table/families/shorthand.h"

namespace gradfuzz {
namespace {

using namespace products;
constexpr Domain kAny = Domain::kAny;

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
                for (int64_t at = 0; at < std::ssize(result.data); ++at) {
                  const int64_t above = at % columns - at / columns % rows - c.integer("diagonal");
                  if (above * side < 0) result.data[at] = 0.0;
                }
                return result;
              }};
}

using Product = Tensor (*)(const Tensor&, const Tensor&);

/// `matmul` for fixed ranks, with no broadcasting.
template <int64_t Left, int64_t Right>
Tensor product_of(const Tensor& a, const Tensor& b) {
  expect_rank(a, "the left factor", Left, Left);
  expect_rank(b, "the right factor", Right, Right);
  if (Left == 3 && a.shape[0] != b.shape[0]) reject("the factors' batches differ");
  return matmul(a, b);
}

template <int64_t Left, int64_t Right>
Op plain_product(const char* name) {
  return {.name = name,
          .operands = {{"input"}, {"other"}},
          .draw =
              [](Draw& d) {
                const Shape left = d.operand({.min_rank = Left, .max_rank = Left});
                d.shaped_operand(
                    Right == 1 ? Shape{left.back()} : Shape{left[0], left.back(), d.size()}, kAny);
              },
          .forward = [](const Call& c) { return product_of<Left, Right>(c[0], c[1]); }};
}

Tensor outer(const Tensor& a, const Tensor& b) { return contracted({a, b}, {"i", "j"}, "ij"); }

/// `beta * input + alpha * product`. `draw_factors` is given the product's shape.
Op added(const char* name, const char* left, const char* right, int64_t rank,
         void (*draw_factors)(Draw&, const Shape&), Product product) {
  const auto draw = [=](Draw& d) {
    Shape shape = d.operand({.max_rank = rank});
    for (int64_t& size : shape) size = size == 1 && d.chance(0.3) ? d.size() : size;
    while (std::ssize(shape) < rank) shape.insert(shape.begin(), d.size());
    draw_factors(d, shape);
    d.set("beta", d.coefficient());
    d.set("alpha", d.coefficient());
  };
  return {.name = name,
          .operands = {{"input"}, {left}, {right}},
          .attributes = {real("beta", 1), real("alpha", 1)},
          .traits = kInPlace,
          .draw = draw,
          .forward = [product](const Call& c) {
            const Tensor term = product(c[1], c[2]);
            return map([&](X x, X p) { return c.real("beta") * x + c.real("alpha") * p; },
                       broadcast_to(c[0], term.shape), term);
          }};
}

void draw_matrices(Draw& d, const Shape& product) {
  const int64_t inner = d.size();
  d.shaped_operand(followed_by(batch_of(product), {product.end()[-2], inner}), kAny);
  d.shaped_operand(followed_by(batch_of(product), {inner, product.back()}), kAny);
}

void draw_matrix_and_vector(Draw& d, const Shape& product) {
  const int64_t inner = d.size();
  d.shaped_operand({product[0], inner}, kAny);
  d.shaped_operand({inner}, kAny);
}

void draw_vectors(Draw& d, const Shape& product) {
  for (const int64_t size : product) d.shaped_operand({size}, kAny);
}

Tensor kron(const Call& c) {
  const Shape& block = c[1].shape;
  expect_rank(c[1], "other", c[0].rank(), c[0].rank());
  Shape shape = c[0].shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= block[axis];
  Tensor result(shape);
  const Shape strides = row_major_strides(shape);
  Shape leaps = strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) leaps[axis] *= block[axis];
  const Scalar* left = c[0].data.data();
  for_each_offset(c[0].shape, leaps, 0, [&](int64_t start) {
    const Scalar* right = c[1].data.data();
    for_each_offset(block, strides, start, [&](int64_t at) { result.data[at] = *left * *right++; });
    ++left;
  });
  return result;
}

void draw_kron(Draw& d) {
  Shape shape = d.operand({.max_rank = 3});
  for (int64_t& size : shape) size = d.integer(1, shape.size() < 3 ? 3 : 2);
  d.shaped_operand(shape, kAny);
}

/// None only moves elements, since PyTorch would then give a view.
const std::vector<std::string>& equations() {
  static const std::vector<std::string> kEquations = {
      "ij,jk->ik",   "ij->i",     "ij->",         "ii->",         "iij->j",    "iji->i",
      "ijk->ki",     "i,i->",     "i,i->i",       "i,j->ij",      "ij,j->i",   "ij,ij->",
      "ij,ji->ij",   "ij,kj->ki", "ii,i->i",      "ii,jk->kj",    "ij,kl->il", "bij,bjk->bik",
      "ijk,jil->kl", "i,ij,j->",  "ij,jk,kl->il", "bi,oij,bj->bo"};
  return kEquations;
}

/// The letters of each operand.
std::vector<std::string> labels_in(const std::string& equation) {
  std::vector<std::string> labels(1);
  for (const char letter : equation.substr(0, equation.find('-'))) {
    if (letter == ',') {
      labels.emplace_back();
    } else {
      labels.back() += letter;
    }
  }
  return labels;
}

Tensor einsum(const Call& c) {
  const std::string& equation = c.choice("equation");
  const std::vector<std::string> labels = labels_in(equation);
  if (labels.size() != c.count()) reject("{} needs {} operands", equation, labels.size());
  std::vector<Tensor> factors;
  for (size_t i = 0; i < c.count(); ++i) factors.push_back(c[i]);
  return contracted(factors, labels, equation.substr(equation.find('>') + 1));
}

void draw_einsum(Draw& d) {
  const std::string& equation = equations()[d.integer(0, std::ssize(equations()) - 1)];
  std::map<char, int64_t> sizes;
  for (const std::string& letters : labels_in(equation)) {
    Shape shape;
    for (const char letter : letters)
      shape.push_back(sizes.emplace(letter, d.size()).first->second);
    d.shaped_operand(shape, kAny);
  }
  d.set("equation", equation);
}

Tensor tensordot(const Call& c) {
  const Ints& left = c.integers("dims_a");
  const Ints& right = c.integers("dims_b");
  if (left.size() != right.size()) reject("dims_a and dims_b differ in length");
  std::string a = std::string("abcdefgh").substr(0, c[0].rank());
  std::string b = std::string("ijklmnop").substr(0, c[1].rank());
  std::string kept = a + b;
  for (size_t i = 0; i < left.size(); ++i) {
    const char letter = a[wrap_axis(left[i], c[0].rank())];
    const char partner = std::exchange(b[wrap_axis(right[i], c[1].rank())], letter);
    if (std::erase(kept, letter) + std::erase(kept, partner) != 2) reject("an axis is given twice");
  }
  return contracted({c[0], c[1]}, {a, b}, kept);
}

void draw_tensordot(Draw& d) {
  const Shape left = d.operand({.min_rank = 1, .max_rank = 3});
  const int64_t count = d.chance(0.1) ? 0 : d.integer(1, std::ssize(left));
  Shape right(count + d.integer(0, count < 2 ? 2 : 1));
  for (int64_t& size : right) size = d.size();
  Ints a = d.distinct(count, std::ssize(left));
  Ints b = d.distinct(count, std::ssize(right));
  for (int64_t i = 0; i < count; ++i) {
    right[b[i]] = left[a[i]];
    a[i] = d.maybe_from_end(a[i], std::ssize(left));
    b[i] = d.maybe_from_end(b[i], std::ssize(right));
  }
  d.shaped_operand(right, kAny);
  d.set("dims_a", a);
  d.set("dims_b", b);
}

Tensor cross(const Call& c) {
  const int64_t axis = c.axis("dim");
  expect_shape(c[1], "other", c[0].shape);
  if (c[0].shape[axis] != 3) reject("axis {} must have size 3", axis);
  const auto turned = [&](size_t operand, int64_t by) {
    return map_lanes(c[operand], {axis},
                     [by](auto lane) { std::ranges::rotate(lane, lane.begin() + by); });
  };
  return map([](X a, X b, X p, X q) { return a * b - p * q; }, turned(0, 1), turned(1, 2),
             turned(0, 2), turned(1, 1));
}

void draw_cross(Draw& d) {
  Shape shape(d.integer(1, 3));
  for (int64_t& size : shape) size = d.size();
  shape[d.axis("dim", shape)] = 3;
  d.shaped_operand(shape, kAny);
  d.shaped_operand(shape, kAny);
}

Tensor trace(const Call& c) {
  expect_rank(c[0], "input", 2, 2);
  const Shape& shape = c[0].shape;
  return reduce(strided(c[0], {std::min(shape[0], shape[1])}, {shape[1] + 1}), {}, false,
                accumulated);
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
      added("addmm", "mat1", "mat2", 2, draw_matrices, product_of<2, 2>),
      {.name = "outer",
       .operands = {{"input"}, {"vec2"}},
       .draw =
           [](Draw& d) {
             d.operand({.min_rank = 1, .max_rank = 1});
             d.operand({.min_rank = 1, .max_rank = 1});
           },
       .forward = [](const Call& c) { return outer(c[0], c[1]); }},
      triangle("tril", -1),
      triangle("triu", 1),
      plain_product<3, 3>("bmm"),
      plain_product<2, 1>("mv"),
      plain_product<1, 1>("dot"),
      {.name = "kron", .operands = {{"input"}, {"other"}}, .draw = draw_kron, .forward = kron},
      added("addmv", "mat", "vec", 1, draw_matrix_and_vector, product_of<2, 1>),
      added("addr", "vec1", "vec2", 2, draw_vectors, outer),
      added("baddbmm", "batch1", "batch2", 3, draw_matrices, product_of<3, 3>),
      {.name = "einsum",
       .operands = {{"tensors"}},
       .attributes = {choice("equation", equations())},
       .traits = kVariadic,
       .draw = draw_einsum,
       .forward = einsum},
      {.name = "tensordot",
       .operands = {{"input"}, {"other"}},
       .attributes = {integers("dims_a"), integers("dims_b")},
       .draw = draw_tensordot,
       .forward = tensordot},
      {.name = "cross",
       .operands = {{"input"}, {"other"}},
       .attributes = {integer("dim", -1)},
       .draw = draw_cross,
       .forward = cross},
      {.name = "trace",
       .traits = kLinear,
       .draw = [](Draw& d) { d.operand({.min_rank = 2, .max_rank = 2}); },
       .forward = trace},
  };
}

}  // namespace gradfuzz
