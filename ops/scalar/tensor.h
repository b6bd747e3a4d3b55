#pragma once

#include <functional>
#include <vector>

#include "ops/ir/hollow.h"
#include "ops/ir/recipe.h"
#include "ops/scalar/scalar.h"

namespace gradfuzz {

/// What an op definition takes and gives: dense and row-major, with no aliasing. A hollow one has
/// no data. The functions here take those too, and a definition that reads elements itself must
/// return before it does.
struct Tensor {
  Shape shape;
  std::vector<Scalar> data;
  /// Only of a hollow operand that holds indices.
  IndexFacts indices;

  Tensor() = default;
  explicit Tensor(Shape zeros_of);

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const {
    return data.empty() && Hollow::is_on() ? element_count(shape) : std::ssize(data);
  }
};

using Axes = std::vector<int64_t>;

/// Resolves a negative axis, and rejects one that is out of range.
int64_t wrap_axis(int64_t axis, int64_t rank);
/// Reads an element of an index tensor, which must lie in [0, bound).
int64_t index_below(const Scalar& index, int64_t bound);
/// These two check a hollow index tensor, whose elements cannot be read. The second wants no index
/// twice among those that differ only on the axes from `first` to `last`.
void expect_indices(const Tensor& index, int64_t bound, int64_t least = 0);
void expect_distinct(const Tensor& index, int64_t first, int64_t last);
/// A hollow result, each of whose elements is a sum of so many terms.
Tensor hollow_sums(Shape shape, int64_t terms);
void expect_rank(const Tensor& tensor, const char* role, int64_t min, int64_t max);
void expect_shape(const Tensor& tensor, const char* role, const Shape& shape);

/// Calls `visit(offset + index · strides)` for each index of `shape`, in row-major order.
/// Hollow tensors have nothing to visit.
template <class Visit>
void for_each_offset(const Shape& shape, const Shape& strides, int64_t offset, Visit&& visit) {
  if (Hollow::is_on()) return;
  Shape index(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(offset);
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

Tensor strided(const Tensor& x, Shape shape, const Shape& strides, int64_t offset = 0);
Tensor reshaped(Tensor x, Shape shape);
Tensor permuted(const Tensor& x, const Axes& order);
Tensor sliced(const Tensor& x, int64_t axis, int64_t start, int64_t length, int64_t step = 1);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Shape common_shape(const Shape& a, const Shape& b);

/// Applies `f` to the elements of tensors that broadcast together.
template <class F, class... Rest>
Tensor map(F&& f, const Tensor& first, const Rest&... rest) {
  Shape shape = first.shape;
  ((shape = common_shape(shape, rest.shape)), ...);
  Tensor result(shape);
  const auto fill = [&](const auto&... operands) {
    for (size_t i = 0; i < result.data.size(); ++i) result.data[i] = f(operands.data[i]...);
  };
  if (first.shape == shape && ((rest.shape == shape) && ...)) {
    fill(first, rest...);
  } else {
    fill(broadcast_to(first, shape), broadcast_to(rest, shape)...);
  }
  return result;
}

// In both of these a 0-d tensor counts as having one axis, and no axes means all of them.

using Fold = std::function<Scalar(Scalars)>;
/// Folds the elements that differ only on `axes` into one.
Tensor reduce(const Tensor& x, const Axes& axes, bool keep_axes, const Fold& fold);

using LaneUpdate = std::function<void(std::span<Scalar>)>;
/// Rewrites each set of elements that differ only on `axes`. Empty sets are skipped.
Tensor map_lanes(const Tensor& x, const Axes& axes, const LaneUpdate& update);

}  // namespace gradfuzz
