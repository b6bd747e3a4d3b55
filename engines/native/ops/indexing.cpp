#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

/// Checks that the index fits the table, and returns the axis counted from the front.
int64_t indexed_axis(std::string_view op, const Tensor& table, int64_t dim, const Tensor& index) {
  const int64_t axis = wrap_axis(op, dim, table.rank());
  bool fits = index.dtype() == DType::kI64 && index.rank() == table.rank() && table.rank() > 0;
  for (int64_t k = 0; fits && k < table.rank(); ++k) {
    fits = k == axis || index.shape()[k] <= table.shape()[k];
  }
  if (!fits)
    fail(op, ": ", index.shape(), " is no i64 index along axis ", dim, " of ", table.shape());
  return axis;
}

void move(Transfer transfer, const Tensor& table, int64_t axis, const Tensor& index,
          const Tensor& items) {
  Dims lanes = index.shape();
  lanes[axis] = 1;
  launch(IndexKernel{transfer, lanes, axis, index.shape()[axis], table.shape()[axis],
                     table.strided(), index.strided(), items.strided()});
}

/// A list of positions along `dim`, repeated over the other axes of `x`.
Tensor along(std::string_view op, const Tensor& x, int64_t dim, const Tensor& index) {
  if (index.rank() != 1 || x.rank() == 0) {
    fail(op, ": ", index.shape(), " is no list of positions in ", x.shape());
  }
  const int64_t axis = wrap_axis(op, dim, x.rank());
  Layout layout = broadcast(op, {.offset = index.layout().offset}, x.shape());
  layout.shape[axis] = index.count();
  layout.strides[axis] = index.layout().strides[0];
  return index.alias(layout);
}

}  // namespace

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  const int64_t axis = indexed_axis("gather", x, dim, index);
  const Tensor result = Tensor::empty(x.dtype(), index.shape());
  move(Transfer::kGather, x, axis, index, result);
  return record("gather", result, {x, index}, [axis](S s) {
    return scatter(Tensor::full(s.grad.dtype(), s.shape(), 0), axis, s.input(1), s.grad, true);
  });
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
               bool accumulate) {
  const int64_t axis = indexed_axis("scatter", x, dim, index);
  if (source.shape() != index.shape()) {
    fail("scatter: source ", source.shape(), " differs from index ", index.shape());
  }
  const Tensor result = map("scatter", x.dtype(), {Fn::kCopy}, {x});
  move(accumulate ? Transfer::kAccumulate : Transfer::kAssign, result, axis, index, source);
  return record("scatter", result, {x, index, source}, [axis, accumulate](S s) {
    if (s.operand == 2) return gather(s.grad, axis, s.input(1));
    if (accumulate) return s.grad;
    return scatter(s.grad, axis, s.input(1), Tensor::full(s.grad.dtype(), s.shape(2), 0), false);
  });
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  return gather(x, dim, along("index_select", x, dim, index));
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter(x, dim, along("index_add", x, dim, index), source, true);
}

Tensor put(const Tensor& x, const Tensor& index, const Tensor& source, bool accumulate) {
  return reshape(scatter(flatten(x), 0, flatten(index), flatten(source), accumulate), x.shape());
}

}  // namespace gradfuzz::native
