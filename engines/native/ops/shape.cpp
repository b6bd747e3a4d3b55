#include <algorithm>

#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

int64_t size_along(std::string_view op, const Tensor& x, int64_t dim) {
  if (x.rank() == 0) fail(op, ": a 0-d tensor has no axis ", dim);
  return x.shape()[wrap_axis(op, dim, x.rank())];
}

/// A tensor with `count` entries along `dim`, of which entry i is entry `source(i)` of `x`.
template <class Source>
Tensor rearranged(const Tensor& x, int64_t dim, int64_t count, const Source& source) {
  std::vector<double> positions(count);
  for (int64_t i = 0; i < count; ++i) positions[i] = static_cast<double>(source(i));
  return index_select(x, dim, Tensor::from(DType::kI64, {count}, positions));
}

/// Keeps the elements whose column less their row is from `low` to `high`.
Tensor band(std::string_view op, const Tensor& x, int64_t low, int64_t high) {
  if (x.rank() < 2) fail(op, ": ", x.shape(), " holds no matrix");
  const Dims matrix{x.shape()[x.rank() - 2], x.shape()[x.rank() - 1]};
  std::vector<double> inside(matrix.product());
  for (int64_t at = 0; at < matrix.product(); ++at) {
    const int64_t distance = at % matrix[1] - at / matrix[1];
    inside[at] = distance >= low && distance <= high ? 1 : 0;
  }
  return keep_where(x, Tensor::from(DType::kBool, matrix, inside));
}

}  // namespace

Tensor cat(const Tensors& parts, int64_t dim) {
  if (parts.empty()) fail("cat: needs a tensor");
  Dims shape = parts[0].shape();
  const int64_t axis = wrap_axis("cat", dim, shape.size());
  Ints starts{0};
  for (const Tensor& part : parts) {
    shape[axis] = size_along("cat", part, dim);
    if (part.shape() != shape) {
      fail("cat: ", part.shape(), " and ", parts[0].shape(), " differ beside axis ", dim);
    }
    starts.push_back(starts.back() + shape[axis]);
  }
  shape[axis] = starts.back();
  const Tensor result = Tensor::empty(parts[0].dtype(), shape);
  for (size_t i = 0; i < parts.size(); ++i) {
    map_into("cat", slice(result, axis, starts[i], starts[i + 1]), {Fn::kCopy}, {parts[i]});
  }
  return record("cat", result, parts, [axis, starts](S s) {
    return slice(s.grad, axis, starts[s.operand], starts[s.operand + 1]);
  });
}

Tensor stack(const Tensors& parts, int64_t dim) {
  Tensors layers = parts;
  for (Tensor& layer : layers) layer = unsqueeze(layer, dim);
  return cat(layers, dim);
}

Tensor pad(const Tensor& x, const Ints& widths, double value) {
  const int64_t pairs = std::ssize(widths) / 2;
  if (pairs == 0 || pairs > x.rank() || widths.size() % 2 != 0) {
    fail("pad: ", std::ssize(widths), " widths are no pairs for the last axes of ", x.shape());
  }
  Tensor result = x;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t axis = x.rank() - 1 - pair;
    const int64_t before = widths[2 * pair];
    const int64_t after = widths[2 * pair + 1];
    const auto margin = [&](int64_t width) {
      Dims shape = result.shape();
      shape[axis] = std::max<int64_t>(width, 0);
      return Tensor::full(x.dtype(), shape, value);
    };
    const Tensor kept =
        slice(result, axis, std::max<int64_t>(-before, 0), after < 0 ? after : x.shape()[axis]);
    result = cat({margin(before), kept, margin(after)}, axis);
  }
  return result;
}

Tensor flip(const Tensor& x, const Ints& dims) {
  Tensor result = dims.empty() ? clone(x) : x;
  for (const int64_t dim : dims) {
    const int64_t size = size_along("flip", x, dim);
    result = rearranged(result, dim, size, [size](int64_t i) { return size - 1 - i; });
  }
  return result;
}

Tensor roll(const Tensor& x, int64_t shift, int64_t dim) {
  const int64_t size = size_along("roll", x, dim);
  return rearranged(x, dim, size, [=](int64_t i) { return (i - shift % size + size) % size; });
}

Tensor repeat(const Tensor& x, const Ints& counts) {
  if (std::ssize(counts) < x.rank() ||
      std::ranges::any_of(counts, [](int64_t n) { return n < 0; })) {
    fail("repeat: ", to_dims(counts), " are no counts for the axes of ", x.shape());
  }
  Tensor result = clone(x);
  while (result.rank() < std::ssize(counts)) result = unsqueeze(result, 0);
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    if (counts[axis] == 1) continue;
    const int64_t size = result.shape()[axis];
    result = rearranged(result, axis, size * counts[axis], [size](int64_t i) { return i % size; });
  }
  return result;
}

Tensor tril(const Tensor& x, int64_t diagonal) { return band("tril", x, INT64_MIN, diagonal); }

Tensor triu(const Tensor& x, int64_t diagonal) { return band("triu", x, diagonal, INT64_MAX); }

}  // namespace gradfuzz::native
