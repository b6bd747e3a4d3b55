#include <numbers>

#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

}  // namespace

Tensor relu(const Tensor& x) {
  return pointwise("relu", {Fn::kClamp, 0, INFINITY}, {x},
                   [](S s) { return keep_where(s.grad, is_above(s.output(), 0)); });
}

Tensor leaky_relu(const Tensor& x, double slope) { return where(is_above(x, 0), x, x * slope); }

Tensor prelu(const Tensor& x, const Tensor& weight) {
  const bool shared = weight.count() == 1;
  if (!shared && (x.rank() < 2 || weight.count() != x.shape()[1])) {
    fail("prelu: weight ", weight.shape(), " does not fit the channels of ", x.shape());
  }
  Dims along_channels;
  for (int64_t axis = 1; axis < x.rank() && !shared; ++axis) {
    along_channels.push_back(axis == 1 ? weight.count() : 1);
  }
  return where(is_above(x, 0), x, x * reshape(weight, along_channels));
}

Tensor elu(const Tensor& x, double alpha, double rate) {
  // The side that is not taken still gets a zero gradient, which must not meet an overflow.
  const Tensor positive = is_above(x, 0);
  return where(positive, x, expm1(masked_fill(x, positive, 0) * rate) * alpha);
}

Tensor selu(const Tensor& x) { return elu(x, 1.6732632423543772) * 1.0507009873554805; }

Tensor clamp(const Tensor& x, double low, double high) {
  return pointwise("clamp", {Fn::kClamp, low, high}, {x}, [low, high](S s) {
    return keep_where(s.grad, is_within(s.input(), low, high));
  });
}

Tensor hardsigmoid(const Tensor& x) { return (clamp(x, -3, 3) + 3) / 6; }

Tensor hardswish(const Tensor& x) { return x * hardsigmoid(x); }

Tensor sigmoid(const Tensor& x) {
  // sigmoid(-x) keeps the digits that 1 - y loses.
  return pointwise("sigmoid", {Fn::kSigmoid}, {x},
                   [](S s) { return s.grad * (s.output() * sigmoid(-s.input())); });
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  return pointwise("softplus", {Fn::kSoftplus, beta, threshold}, {x}, [beta, threshold](S s) {
    const Tensor scaled = s.input() * beta;
    return s.grad * masked_fill(sigmoid(scaled), is_above(scaled, threshold), 1);
  });
}

Tensor logsigmoid(const Tensor& x) { return -softplus(-x); }

Tensor softsign(const Tensor& x) { return x / (abs(x) + 1); }

Tensor silu(const Tensor& x) { return x * sigmoid(x); }

Tensor mish(const Tensor& x) { return x * tanh(softplus(x)); }

Tensor gelu(const Tensor& x, bool tanh_form) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  // Written with erfc and sigmoid, as 1 + erf and 1 + tanh cancel for negative x.
  if (!tanh_form) return x * (erfc(x / -sqrt2) * 0.5);
  return x * sigmoid(add(x, pow(x, 3), 0.044715) * (2 * sqrt2 * inv_sqrtpi));
}

Tensor glu(const Tensor& x, int64_t dim) {
  const int64_t size = x.rank() == 0 ? 1 : x.shape()[wrap_axis("glu", dim, x.rank())];
  if (size % 2 != 0) fail("glu: axis ", dim, " of ", x.shape(), " must have an even size");
  return slice(x, dim, 0, size / 2) * sigmoid(slice(x, dim, size / 2, size));
}

}  // namespace gradfuzz::native
