// The gradient of a scan is a linear recurrence that runs the other way, and so is the gradient of
// such a recurrence. No rule here divides by an element, so zeros need no special case at any
// order.
#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

Tensor scan(Fold fold, const Tensor& x, int64_t axis, bool reversed, const Tensor& decay = {}) {
  const Tensor in = packed(x);
  const Tensor factors = packed(decay);
  Tensor result = Tensor::empty(x.dtype(), x.shape());
  launch(ScanKernel{fold, lanes_along(x.shape(), axis), reversed, in.elements(), result.elements(),
                    factors.elements()});
  return result;
}

/// Gives each element the value that a scan in this direction met just before it.
Tensor previous(const Tensor& x, int64_t axis, bool reversed, double first) {
  if (x.rank() == 0 || x.shape()[axis] <= 1) return Tensor::full(x.dtype(), x.shape(), first);
  Dims shape = x.shape();
  const int64_t length = shape[axis];
  shape[axis] = 1;
  const Tensor edge = Tensor::full(x.dtype(), shape, first);
  if (reversed) return cat({slice(x, axis, 1, length), edge}, axis);
  return cat({edge, slice(x, axis, 0, length - 1)}, axis);
}

Tensor carried_back(const Tensor& decay, const Tensor& grad, int64_t axis, bool reversed);

/// y[i] = decay[i] * y[i - 1] + term[i].
Tensor recurrence(const Tensor& decay, const Tensor& term, int64_t axis, bool reversed) {
  const Tensor result = scan(Fold::kSum, term, axis, reversed, decay);
  return record("recurrence", result, {decay, term}, [axis, reversed](S s) {
    const Tensor total = carried_back(s.input(0), s.grad, axis, reversed);
    return s.operand == 1 ? total : total * previous(s.output(), axis, reversed, 0);
  });
}

/// The whole gradient of each y[i], if y[i] has slope decay[i] in y[i - 1].
Tensor carried_back(const Tensor& decay, const Tensor& grad, int64_t axis, bool reversed) {
  return recurrence(previous(decay, axis, !reversed, 0), grad, axis, !reversed);
}

Tensor running_product(const Tensor& x, int64_t axis, bool reversed) {
  return record("cumprod", scan(Fold::kProduct, x, axis, reversed), {x}, [axis, reversed](S s) {
    return carried_back(s.input(), s.grad, axis, reversed) *
           previous(s.output(), axis, reversed, 1);
  });
}

}  // namespace

Tensor cumsum(const Tensor& x, int64_t dim, bool reversed) {
  const int64_t axis = wrap_axis("cumsum", dim, x.rank());
  return record("cumsum", scan(Fold::kSum, x, axis, reversed), {x},
                [axis, reversed](S s) { return cumsum(s.grad, axis, !reversed); });
}

Tensor cumprod(const Tensor& x, int64_t dim) {
  return running_product(x, wrap_axis("cumprod", dim, x.rank()), false);
}

Tensor product_of_others(const Tensor& x, int64_t dim) {
  const int64_t axis = wrap_axis("prod", dim, x.rank());
  return running_product(previous(x, axis, false, 1), axis, false) *
         running_product(previous(x, axis, true, 1), axis, true);
}

Tensor logcumsumexp(const Tensor& x, int64_t dim) {
  const int64_t axis = wrap_axis("logcumsumexp", dim, x.rank());
  return record("logcumsumexp", scan(Fold::kLogSumExp, x, axis, false), {x}, [axis](S s) {
    // y[i] = logaddexp(y[i - 1], x[i]). A masked element has no weight, even after another one.
    const Tensor input = s.input();
    const Tensor lead = masked_fill(input - previous(s.output(), axis, false, -INFINITY),
                                    is_within(input, -INFINITY, -INFINITY), -INFINITY);
    return carried_back(sigmoid(-lead), s.grad, axis, false) * sigmoid(lead);
  });
}

Tensor cummax(const Tensor& x, int64_t dim) {
  const int64_t axis = wrap_axis("cummax", dim, x.rank());
  if (x.rank() == 0) return clone(x);
  const Tensor in = packed(x);
  const Tensor leaders = Tensor::empty(DType::kI64, x.shape());
  launch(ScanKernel{.fold = Fold::kMax,
                    .lanes = lanes_along(x.shape(), axis),
                    .in = in.elements(),
                    .out = leaders.elements(),
                    .positions = true});
  return gather(x, axis, leaders);
}

}  // namespace gradfuzz::native
