#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;
/// One bit for each axis that is reduced.
using AxisSet = uint32_t;

bool has(AxisSet axes, int64_t axis) { return (axes >> axis & 1) != 0; }

AxisSet axis_set(std::string_view op, const Tensor& x, const Ints& dims) {
  AxisSet axes = dims.empty() ? ~AxisSet{0} : 0;
  for (const int64_t dim : dims) {
    const int64_t axis = wrap_axis(op, dim, x.rank());
    if (has(axes, axis)) fail(op, ": axis ", dim, " of ", x.shape(), " is named twice");
    axes |= AxisSet{1} << axis;
  }
  return axes;
}

Dims reduced_shape(const Dims& shape, AxisSet axes, bool keepdim) {
  Dims result;
  for (int64_t axis = 0; axis < shape.size(); ++axis) {
    if (keepdim || !has(axes, axis)) result.push_back(has(axes, axis) ? 1 : shape[axis]);
  }
  return result;
}

double lane_length(std::string_view op, const Tensor& x, const Ints& dims) {
  const AxisSet kept = ~axis_set(op, x, dims);
  return static_cast<double>(reduced_shape(x.shape(), kept, false).product());
}

Tensor reduce(Fold fold, const Tensor& x, AxisSet axes, const Dims& shape) {
  Tensor result = Tensor::empty(x.dtype(), shape);
  ReduceKernel kernel{fold, x.elements(), result.elements()};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool folded = has(axes, axis);
    (folded ? kernel.folded : kernel.kept).push_back(x.shape()[axis]);
    (folded ? kernel.folded_strides : kernel.kept_strides).push_back(x.layout().strides[axis]);
  }
  launch(kernel);
  return result;
}

/// A tensor like the result, with the reduced axes back in place, so that it broadcasts.
Tensor aligned(S s, const Tensor& reduced, AxisSet axes) {
  return reshape(reduced, reduced_shape(s.shape(), axes, true));
}

Tensor sum_over(const Tensor& x, AxisSet axes, const Dims& shape) {
  return record("sum", reduce(Fold::kSum, x, axes, shape), {x},
                [axes](S s) { return expand(aligned(s, s.grad, axes), s.shape()); });
}

Tensor extreme(std::string_view op, Fold fold, const Tensor& x, const Ints& dims, bool keepdim) {
  if (lane_length(op, x, dims) == 0) fail(op, ": cannot reduce an empty axis of ", x.shape());
  const AxisSet axes = axis_set(op, x, dims);
  const Tensor result = reduce(fold, x, axes, reduced_shape(x.shape(), axes, keepdim));
  return record(op, result, {x}, [axes](S s) {
    const Tensor winners = eq(s.input(), aligned(s, s.output(), axes));
    const Tensor grad = aligned(s, s.grad, axes);
    return keep_where(grad / sum_over(to(winners, DType::kF64), axes, grad.shape()), winners);
  });
}

/// A root with slope 0 at 0, where a norm has a kink and the formula gives 0 * inf.
Tensor root(const Tensor& x, double degree) {
  const Tensor zero = is_zero(x);
  const Tensor safe = masked_fill(x, zero, 1);
  return masked_fill(degree == 2 ? sqrt(safe) : pow(safe, 1 / degree), zero, 0);
}

}  // namespace

Tensor sum(const Tensor& x, const Ints& dims, bool keepdim) {
  const AxisSet axes = axis_set("sum", x, dims);
  return sum_over(x, axes, reduced_shape(x.shape(), axes, keepdim));
}

Tensor sum_to(const Tensor& x, const Dims& shape) {
  if (x.shape() == shape) return x;
  const Layout stretched = broadcast("sum_to", Layout::packed(shape), x.shape());
  AxisSet axes = 0;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (stretched.strides[axis] == 0) axes |= AxisSet{1} << axis;
  }
  return sum_over(x, axes, shape);
}

Tensor mean(const Tensor& x, const Ints& dims, bool keepdim) {
  return sum(x, dims, keepdim) / lane_length("mean", x, dims);
}

Tensor prod(const Tensor& x, const Ints& dims, bool keepdim) {
  if (dims.size() > 1) fail("prod: takes one axis of ", x.shape(), ", not ", to_dims(dims));
  const AxisSet axes = axis_set("prod", x, dims);
  const Tensor result = reduce(Fold::kProduct, x, axes, reduced_shape(x.shape(), axes, keepdim));
  return record("prod", result, {x}, [axes, dims](S s) {
    const Tensor others = dims.empty()
                              ? reshape(product_of_others(flatten(s.input()), 0), s.shape())
                              : product_of_others(s.input(), dims[0]);
    return aligned(s, s.grad, axes) * others;
  });
}

Tensor amax(const Tensor& x, const Ints& dims, bool keepdim) {
  return extreme("amax", Fold::kMax, x, dims, keepdim);
}

Tensor amin(const Tensor& x, const Ints& dims, bool keepdim) {
  return extreme("amin", Fold::kMin, x, dims, keepdim);
}

Tensor logsumexp(const Tensor& x, const Ints& dims, bool keepdim) {
  // Any constant shift gives the same function, so the maximum adds no kink at a tie.
  const AxisSet axes = axis_set("logsumexp", x, dims);
  const Tensor top = reduce(Fold::kMax, x, axes, reduced_shape(x.shape(), axes, true));
  const Tensor shift = map("logsumexp", x.dtype(), {Fn::kFiniteOrZero}, {top});
  const Tensor rest = log(sum(exp(x - shift), dims, keepdim));
  return rest + reshape(shift, rest.shape());
}

Tensor var(const Tensor& x, const Ints& dims, bool keepdim, int64_t correction) {
  const double freedom = lane_length("var", x, dims) - static_cast<double>(correction);
  return sum(square(x - mean(x, dims, true)), dims, keepdim) / freedom;
}

Tensor standard_deviation(const Tensor& x, const Ints& dims, bool keepdim, int64_t correction) {
  return root(var(x, dims, keepdim, correction), 2);
}

Tensor vector_norm(const Tensor& x, const Ints& dims, bool keepdim, double order) {
  if (!(order >= 1)) fail("vector_norm: the order must be at least 1, for ", x.shape());
  if (order == 1) return sum(abs(x), dims, keepdim);
  if (std::isinf(order)) return amax(abs(x), dims, keepdim);
  // Through abs, an even power would lose its curvature at 0.
  const Tensor powers = pow(std::fmod(order, 2) == 0 ? x : abs(x), order);
  return root(sum(powers, dims, keepdim), order);
}

}  // namespace gradfuzz::native
