#pragma once

#include "ops/ir/error.h"
#include "ops/scalar/tensor.h"

/// What the families of linear algebra share.
namespace gradfuzz::products {

inline Shape batch_of(const Shape& matrices) { return {matrices.begin(), matrices.end() - 2}; }

inline Shape followed_by(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

inline Tensor matmul(Tensor a, Tensor b) {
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

  if (Hollow::is_on()) return hollow_sums(shape, inner);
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

/// Einstein's sum of products. `labels` holds a letter for each axis of each factor, and the
/// letters that are not in `kept` are summed over.
inline Tensor contracted(const std::vector<Tensor>& factors, const std::vector<std::string>& labels,
                         const std::string& kept) {
  std::string letters = kept;
  for (const std::string& own : labels) {
    for (const char letter : own) {
      if (letters.find(letter) == std::string::npos) letters += letter;
    }
  }
  Shape shape(letters.size(), -1);
  std::vector<Shape> strides(factors.size(), Shape(letters.size()));
  for (size_t i = 0; i < factors.size(); ++i) {
    const Shape& own = factors[i].shape;
    expect_rank(factors[i], "a factor", std::ssize(labels[i]), std::ssize(labels[i]));
    const Shape steps = row_major_strides(own);
    for (size_t axis = 0; axis < own.size(); ++axis) {
      const size_t at = letters.find(labels[i][axis]);
      if (shape[at] >= 0 && shape[at] != own[axis]) {
        reject("axis {} has sizes {} and {}", letters[at], shape[at], own[axis]);
      }
      shape[at] = own[axis];
      strides[i][at] += steps[axis];
      if (Hollow::is_on()) ++Hollow::current().checks;
    }
  }
  if (Hollow::is_on()) {
    const auto summed = shape.begin() + std::ssize(kept);
    return hollow_sums({shape.begin(), summed}, element_count({summed, shape.end()}));
  }
  Tensor terms = strided(factors[0], shape, strides[0]);
  for (size_t i = 1; i < factors.size(); ++i) {
    terms = map(std::multiplies(), terms, strided(factors[i], shape, strides[i]));
  }
  Axes summed;
  for (int64_t axis = std::ssize(kept); axis < terms.rank(); ++axis) summed.push_back(axis);
  return summed.empty() ? terms : reduce(terms, summed, false, sum);
}

}  // namespace gradfuzz::products
