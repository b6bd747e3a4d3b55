// Convolution and pooling. One sliding axis runs as two, with a first one of size 1.
#include <array>

#include "engines/native/ops/pointwise.h"

namespace gradfuzz::native {
namespace {

using S = const Step&;

Slide slide_along(std::string_view op, const Tensor& x, const Ints& kernel, const Sliding& sliding,
                  int64_t k) {
  Slide slide{x.shape()[2 + k], kernel[k], sliding.stride[k], sliding.padding[k],
              sliding.dilation.empty() ? 1 : sliding.dilation[k]};
  const int64_t travel = slide.size + 2 * slide.padding - (slide.taps - 1) * slide.dilation - 1;
  if (slide.taps < 1 || slide.stride < 1 || slide.dilation < 1 || slide.padding < 0 || travel < 0) {
    fail(op, ": a window of ", to_dims(kernel), " cannot slide over ", x.shape(), " as asked");
  }
  slide.positions = travel / slide.stride + 1;
  // Rounding up adds a window that hangs over the end, unless it would start past the last pixel.
  const bool overhangs = sliding.ceil_mode && travel % slide.stride != 0;
  if (overhangs) ++slide.positions;
  if (sliding.ceil_mode && slide.source(slide.positions - 1, 0) >= slide.size) --slide.positions;
  return slide;
}

Window window_over(std::string_view op, const Tensor& x, const Ints& kernel,
                   const Sliding& sliding) {
  const size_t axes = kernel.size();
  if ((axes != 1 && axes != 2) || x.rank() != std::ssize(kernel) + 2 ||
      sliding.stride.size() != axes || sliding.padding.size() != axes ||
      (!sliding.dilation.empty() && sliding.dilation.size() != axes)) {
    fail(op, ": needs one size, stride and padding for each sliding axis of ", x.shape());
  }
  const Slide first = slide_along(op, x, kernel, sliding, 0);
  return axes == 1 ? Window{{}, first} : Window{first, slide_along(op, x, kernel, sliding, 1)};
}

Dims result_shape(const Tensor& x, int64_t channels, const Window& window) {
  Dims shape{x.shape()[0], channels};
  if (x.rank() == 4) shape.push_back(window.down.positions);
  shape.push_back(window.across.positions);
  return shape;
}

/// Indexed by ConvPart.
using ConvParts = std::array<Tensor, 3>;

/// The sum of response * conv(image, filter) is linear in each of the three, and this is its
/// gradient in the absent one. So the gradient of this in another part is the same op again.
Tensor conv_part(const Convolution& conv, const ConvParts& given, size_t wanted,
                 const Dims& shape) {
  ConvParts parts{packed(given[0]), packed(given[1]), packed(given[2])};
  parts[wanted] = Tensor::empty(given[(wanted + 1) % 3].dtype(), shape);
  launch(ConvKernel{conv, static_cast<ConvPart>(wanted), parts[0].elements(), parts[1].elements(),
                    parts[2].elements()});
  return record("convolution", parts[wanted], given, [conv, wanted](S s) {
    const size_t third = 3 - wanted - s.operand;
    ConvParts others;
    others[wanted] = s.grad;
    others[third] = s.input(third);
    return conv_part(conv, others, s.operand, s.shape(s.operand));
  });
}

/// Pooling with the choice of pixels fixed by `keys`, or its transpose. Each is the other's rule.
Tensor pool(const Pooling& pooling, bool backward, const Tensor& x, const Dims& shape,
            const Tensor& keys, const Tensor& pooled_keys) {
  const Tensor in = packed(x);
  const Tensor result = Tensor::empty(x.dtype(), shape);
  launch(PoolKernel{pooling, backward, (backward ? result : in).elements(),
                    (backward ? in : result).elements(), keys.elements(), pooled_keys.elements()});
  const Tensor maxima = !keys.defined() || pooled_keys.defined() ? pooled_keys : result.detach();
  return record("pool", result, {x, keys, maxima}, [pooling, backward](S s) {
    return pool(pooling, !backward, s.grad, s.shape(), s.input(1), s.input(2));
  });
}

Tensor pool(std::string_view op, PoolMode mode, const Tensor& x, const Ints& kernel,
            const Sliding& sliding) {
  const Window window = window_over(op, x, kernel, sliding);
  const Tensor image = contiguous(x);
  return pool({mode, x.shape().product(0, 2), window}, false, image,
              result_shape(x, x.shape()[1], window),
              mode == PoolMode::kMax ? image.detach() : Tensor(), {});
}

}  // namespace

Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                   const Sliding& sliding, int64_t groups) {
  const Dims& filters = weight.shape();
  if (weight.rank() < 3 || x.rank() != weight.rank() || groups < 1 || weight.count() == 0 ||
      filters[1] * groups != x.shape()[1] || filters[0] % groups != 0) {
    fail("convolution: weight ", filters, " does not fit ", x.shape(), " in ", groups, " groups");
  }
  const Window window =
      window_over("convolution", x, {filters.begin() + 2, filters.end()}, sliding);
  Tensor response =
      conv_part({x.shape()[0], x.shape()[1], filters[0], groups, window}, {x, weight, {}},
                static_cast<size_t>(ConvPart::kResponse), result_shape(x, filters[0], window));
  if (!bias.defined()) return response;
  return response + reshape(bias, x.rank() == 4 ? Dims{filters[0], 1, 1} : Dims{filters[0], 1});
}

Tensor max_pool(const Tensor& x, const Ints& kernel, const Sliding& sliding) {
  return pool("max_pool", PoolMode::kMax, x, kernel, sliding);
}

Tensor avg_pool(const Tensor& x, const Ints& kernel, const Sliding& sliding, bool count_padding) {
  const PoolMode mode = count_padding ? PoolMode::kMeanWithPadding : PoolMode::kMeanOfPixels;
  return pool("avg_pool", mode, x, kernel, sliding);
}

}  // namespace gradfuzz::native
