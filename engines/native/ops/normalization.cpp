// These ops have a fused backward kernel, which cuDNN can stand in for. A pass that is itself
// recorded spells the same formula out in ordinary ops instead.
#include <algorithm>

#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

Tensor softmax_gradient(const Tensor& y, const Tensor& grad, int64_t axis, bool logarithm) {
  if (is_recording()) {
    if (logarithm) return grad - exp(y) * sum(grad, {axis}, true);
    return y * (grad - sum(grad * y, {axis}, true));
  }
  const Tensor dy = packed(grad);
  Tensor dx = Tensor::empty(y.dtype(), y.shape());
  launch(SoftmaxGradKernel{lanes_along(y.shape(), axis), logarithm, y.elements(), dy.elements(),
                           dx.elements()});
  return dx;
}

Tensor softmax(std::string_view op, const Tensor& x, int64_t dim, bool logarithm) {
  const int64_t axis = wrap_axis(op, dim, x.rank());
  const Tensor in = packed(x);
  const Tensor y = Tensor::empty(x.dtype(), x.shape());
  launch(SoftmaxKernel{lanes_along(x.shape(), axis), logarithm, in.elements(), y.elements()});
  return record(op, y, {x}, [axis, logarithm](S s) {
    return softmax_gradient(s.output(), s.grad, axis, logarithm);
  });
}

/// The operands of a normalization: a packed [batch, channels, area], and packed [channels, 1].
enum NormOperand : uint8_t { kInput, kWeight, kBias, kMean, kVariance };

NormKernel norm_kernel(const Tensor& x, const Tensor& y, const Tensor& weight, double eps) {
  const Dims& shape = x.shape();
  return {shape[0], shape[1], shape[2], eps, x.elements(), y.elements(), weight.elements()};
}

Tensor fused_norm_gradient(S s, double eps) {
  const Tensor x = s.input(kInput);
  const Tensor weight = s.input(kWeight);
  const Tensor dy = packed(s.grad);
  const Tensors gradients{Tensor::empty(x.dtype(), x.shape()),
                          Tensor::empty(weight.dtype(), weight.shape()),
                          Tensor::empty(weight.dtype(), weight.shape())};
  NormKernel kernel = norm_kernel(x, dy, weight, eps);
  kernel.backward = true;
  kernel.dx = gradients[kInput].elements();
  kernel.dweight = gradients[kWeight].elements();
  kernel.dbias = gradients[kBias].elements();
  launch(kernel);
  return gradients[s.operand];
}

Tensor norm_gradient(S s, double eps) {
  const Tensor running_mean = s.input(kMean);
  const bool training = !running_mean.defined();
  if (training && !is_recording()) return fused_norm_gradient(s, eps);
  const Tensor weight = s.input(kWeight);
  Tensor grad = to(s.grad, weight.dtype());
  if (s.operand == kBias) return grad;

  const auto average = [](const Tensor& x) { return mean(x, {0, 2}, true); };
  const Tensor x = to(s.input(kInput), weight.dtype());
  Tensor centered = x - (training ? average(x) : running_mean);
  // The next order relies on these summing to zero, which the rounding of a large mean spoils.
  if (training) centered = centered - average(centered);
  const Tensor scale = rsqrt((training ? average(square(centered)) : s.input(kVariance)) + eps);
  const Tensor standard = centered * scale;
  if (s.operand == kWeight) return grad * standard;
  if (!training) return grad * scale * weight;
  return (grad - average(grad) - standard * average(grad * standard)) * scale * weight;
}

/// Normalizes `x`, seen as `shape`, over all but the middle one of its three axes.
Tensor normalize(std::string_view op, const Tensor& x, const Dims& shape, Tensors per_channel,
                 double eps) {
  const DType wide = x.dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  Tensors operands{reshape(x, shape)};
  per_channel.resize(kVariance);
  for (const Tensor& given : per_channel) {
    if (given.defined() && given.shape() != Dims{shape[1]}) {
      fail(op, ": ", given.shape(), " is not one number for each channel of ", x.shape());
    }
    operands.push_back(given.defined() ? reshape(to(given, wide), {shape[1], 1}) : Tensor());
  }
  if (!operands[kWeight].defined()) operands[kWeight] = Tensor::full(wide, {shape[1], 1}, 1);
  if (!operands[kBias].defined()) operands[kBias] = Tensor::full(wide, {shape[1], 1}, 0);

  const Tensor y = Tensor::empty(x.dtype(), shape);
  NormKernel kernel = norm_kernel(operands[kInput], y, operands[kWeight], eps);
  kernel.bias = operands[kBias].elements();
  kernel.mean = operands[kMean].elements();
  kernel.variance = operands[kVariance].elements();
  launch(kernel);
  return reshape(record(op, y, operands, [eps](S s) { return norm_gradient(s, eps); }), x.shape());
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim) { return softmax("softmax", x, dim, false); }

Tensor log_softmax(const Tensor& x, int64_t dim) { return softmax("log_softmax", x, dim, true); }

Tensor layer_norm(const Tensor& x, const Dims& shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  const int64_t leading = x.rank() - shape.size();
  if (leading < 0 || !std::equal(shape.begin(), shape.end(), x.shape().begin() + leading)) {
    fail("layer_norm: ", x.shape(), " does not end in ", shape);
  }
  const Dims rows{1, x.shape().product(0, leading), shape.product()};
  Tensor result = normalize("layer_norm", x, rows, {}, eps);
  if (weight.defined()) result = result * weight;
  return bias.defined() ? result + bias : result;
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight, const Tensor& bias, double eps) {
  if (x.rank() < 2) fail("batch_norm: ", x.shape(), " has no channels");
  if (running_mean.defined() != running_var.defined() || running_mean.requires_grad() ||
      running_var.requires_grad()) {
    fail("batch_norm: running statistics for ", x.shape(), " must be two constants, or absent");
  }
  return normalize("batch_norm", x, {x.shape()[0], x.shape()[1], x.shape().product(2)},
                   {weight, bias, running_mean, running_var}, eps);
}

}  // namespace gradfuzz::native
