// A view op is a function on layouts. Applied to its operand's layout it gives the result. Applied
// to a packed layout it tells which elements were taken, and that is all its backward rule needs.
#include <algorithm>
#include <numeric>

#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

Tensor share(std::string_view op, const Tensor& x, const Layout& layout, Rule rule) {
  Tensor result = x.alias(layout);
  if (is_recording()) {
    result->base = x->base ? x->base : x.state();
    result->rewrites = result->base->rewrites;
  }
  return record(op, std::move(result), {x}, std::move(rule));
}

template <class Change>
Tensor view(std::string_view op, const Tensor& x, const Change& change) {
  Layout layout = x.layout();
  change(layout);
  if (!is_recording() || !x.requires_grad()) return share(op, x, layout, nullptr);
  Layout window = Layout::packed(x.shape());
  change(window);
  return share(op, x, layout, [window](S s) { return embed(s.grad, s.shape(), window); });
}

/// Unlike a reduction, these ops need the axis to exist.
int64_t axis_of(std::string_view op, const Tensor& x, int64_t dim) {
  if (x.rank() == 0) fail(op, ": a 0-d tensor has no axis ", dim);
  return wrap_axis(op, dim, x.rank());
}

void drop_axis(Layout& layout, int64_t axis) {
  layout.shape.erase(axis);
  layout.strides.erase(axis);
}

void add_axis(Layout& layout, int64_t axis, int64_t size, int64_t stride) {
  layout.shape.insert(axis, size);
  layout.strides.insert(axis, stride);
}

}  // namespace

Tensor contiguous(const Tensor& x) { return x.layout().is_packed() ? x : clone(x); }

Tensor restride(const Tensor& x, const Layout& window) {
  if (window.extent() > x.count()) fail("restride: window ", window.shape, " leaves ", x.shape());
  return view("restride", contiguous(x), [&](Layout& layout) {
    layout = {window.shape, window.strides, layout.offset + window.offset};
  });
}

Tensor embed(const Tensor& x, const Dims& shape, const Layout& window) {
  const int64_t count = shape.product();
  if (window.extent() > count) fail("embed: window ", window.shape, " leaves ", shape);
  if (x.count() == count && window.is_packed()) return reshape(x, shape);
  const Tensor zeros = Tensor::full(x.dtype(), shape, 0);
  if (window.may_overlap()) {
    std::vector<double> positions(count);
    std::iota(positions.begin(), positions.end(), 0.0);
    return put(zeros, Tensor::from(DType::kI64, {count}, positions).alias(window), x, true);
  }
  map_into("embed", zeros.alias(window), {Fn::kCopy}, {x});
  return record("embed", zeros, {x}, [window](S s) { return restride(s.grad, window); });
}

Tensor reshape(const Tensor& x, const Dims& shape) {
  if (shape.product() != x.count()) fail("reshape: ", x.shape(), " cannot become ", shape);
  const Tensor source = contiguous(x);
  Layout layout = Layout::packed(shape);
  layout.offset = source.layout().offset;
  return share("reshape", source, layout, [](S s) { return reshape(s.grad, s.shape()); });
}

Tensor flatten(const Tensor& x, int64_t start_dim, int64_t end_dim) {
  if (x.rank() == 0) return reshape(x, {1});
  const int64_t first = axis_of("flatten", x, start_dim);
  const int64_t last = axis_of("flatten", x, end_dim);
  if (first > last) fail("flatten: axis ", start_dim, " comes after ", end_dim, " in ", x.shape());
  Dims shape = x.shape();
  shape[first] = shape.product(first, last + 1);
  for (int64_t axis = last; axis > first; --axis) shape.erase(axis);
  return reshape(x, shape);
}

Tensor unflatten(const Tensor& x, int64_t dim, const Ints& sizes) {
  const int64_t axis = axis_of("unflatten", x, dim);
  const Layout parts = Layout::packed(to_dims(sizes));
  if (parts.shape.product() != x.shape()[axis]) {
    fail("unflatten: axis ", dim, " of ", x.shape(), " cannot become ", parts.shape);
  }
  return view("unflatten", x, [&](Layout& layout) {
    const int64_t stride = layout.strides[axis];
    drop_axis(layout, axis);
    for (int64_t k = 0; k < parts.shape.size(); ++k) {
      add_axis(layout, axis + k, parts.shape[k], parts.strides[k] * stride);
    }
  });
}

Tensor expand(const Tensor& x, const Dims& shape) {
  return share("expand", x, broadcast("expand", x.layout(), shape), same_gradient);
}

Tensor unsqueeze(const Tensor& x, int64_t dim) {
  const int64_t axis = wrap_axis("unsqueeze", dim, x.rank() + 1);
  return view("unsqueeze", x, [&](Layout& layout) { add_axis(layout, axis, 1, 1); });
}

Tensor squeeze(const Tensor& x, int64_t dim) {
  const int64_t axis = wrap_axis("squeeze", dim, x.rank());
  return view("squeeze", x, [&](Layout& layout) {
    if (x.rank() > 0 && layout.shape[axis] == 1) drop_axis(layout, axis);
  });
}

Tensor permute(const Tensor& x, const Ints& dims) {
  Layout layout{.offset = x.layout().offset};
  Ints inverse(x.rank(), -1);
  for (const int64_t dim : dims) {
    const int64_t axis = axis_of("permute", x, dim);
    inverse[axis] = layout.shape.size();
    add_axis(layout, inverse[axis], x.shape()[axis], x.layout().strides[axis]);
  }
  if (std::ssize(dims) != x.rank() || std::ranges::count(inverse, -1) > 0) {
    fail("permute: ", to_dims(dims), " must name each axis of ", x.shape(), " once");
  }
  return share("permute", x, layout, [inverse](S s) { return permute(s.grad, inverse); });
}

Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  const int64_t a = axis_of("transpose", x, dim0);
  const int64_t b = axis_of("transpose", x, dim1);
  Layout layout = x.layout();
  std::swap(layout.shape[a], layout.shape[b]);
  std::swap(layout.strides[a], layout.strides[b]);
  return share("transpose", x, layout, [a, b](S s) { return transpose(s.grad, a, b); });
}

Tensor slice(const Tensor& x, int64_t dim, int64_t start, int64_t end, int64_t step) {
  const int64_t axis = axis_of("slice", x, dim);
  if (step < 1) fail("slice: step ", step, " is not positive");
  const int64_t size = x.shape()[axis];
  const int64_t first = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
  const int64_t last = std::clamp<int64_t>(end < 0 ? end + size : end, first, size);
  return view("slice", x, [&](Layout& layout) {
    layout.offset += first * layout.strides[axis];
    layout.shape[axis] = (last - first + step - 1) / step;
    layout.strides[axis] *= step;
  });
}

Tensor select(const Tensor& x, int64_t dim, int64_t index) {
  const int64_t axis = axis_of("select", x, dim);
  const int64_t size = x.shape()[axis];
  if (index < -size || index >= size) {
    fail("select: index ", index, " is outside axis ", dim, " of ", x.shape());
  }
  return view("select", x, [&](Layout& layout) {
    layout.offset += (index < 0 ? index + size : index) * layout.strides[axis];
    drop_axis(layout, axis);
  });
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const int64_t rows = axis_of("diagonal", x, dim1);
  const int64_t columns = axis_of("diagonal", x, dim2);
  if (rows == columns) fail("diagonal: axes ", dim1, " and ", dim2, " of ", x.shape(), " are one");
  const int64_t row = offset < 0 ? -offset : 0;
  const int64_t column = offset > 0 ? offset : 0;
  const int64_t length = std::min(x.shape()[rows] - row, x.shape()[columns] - column);
  return view("diagonal", x, [&](Layout& layout) {
    const int64_t stride = layout.strides[rows] + layout.strides[columns];
    layout.offset += row * layout.strides[rows] + column * layout.strides[columns];
    drop_axis(layout, std::max(rows, columns));
    drop_axis(layout, std::min(rows, columns));
    add_axis(layout, layout.shape.size(), std::max<int64_t>(length, 0), stride);
  });
}

Tensor unfold(const Tensor& x, int64_t dim, int64_t size, int64_t step) {
  const int64_t axis = axis_of("unfold", x, dim);
  if (size < 1 || step < 1 || size > x.shape()[axis]) {
    fail("unfold: windows of ", size, " every ", step, " do not fit axis ", dim, " of ", x.shape());
  }
  return view("unfold", x, [&](Layout& layout) {
    add_axis(layout, layout.shape.size(), size, layout.strides[axis]);
    layout.shape[axis] = (layout.shape[axis] - size) / step + 1;
    layout.strides[axis] *= step;
  });
}

Tensors split(const Tensor& x, int64_t size, int64_t dim) {
  if (size < 1) fail("split: cannot cut ", x.shape(), " into pieces of ", size);
  Tensors pieces;
  for (int64_t start = 0; start < x.shape()[axis_of("split", x, dim)]; start += size) {
    pieces.push_back(slice(x, dim, start, start + size));
  }
  return pieces;
}

Tensors unbind(const Tensor& x, int64_t dim) {
  Tensors pieces(x.shape()[axis_of("unbind", x, dim)]);
  for (int64_t i = 0; i < std::ssize(pieces); ++i) pieces[i] = select(x, dim, i);
  return pieces;
}

}  // namespace gradfuzz::native
