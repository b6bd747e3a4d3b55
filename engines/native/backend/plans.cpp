#include "engines/native/backend/plans.h"

#include <algorithm>
#include <climits>

namespace gradfuzz::native {
namespace {

/// Both libraries count in int, and cuDNN rejects a size of 0.
bool is_size(int64_t size) { return size > 0 && size <= INT_MAX; }

std::optional<Nchw> nchw(int64_t n, int64_t c, int64_t h, int64_t w) {
  if (!is_size(n * c * h * w)) return std::nullopt;
  return Nchw{static_cast<int>(n), static_cast<int>(c), static_cast<int>(h), static_cast<int>(w)};
}

/// A view can start at any element, and the libraries load up to 16 bytes at once.
bool is_aligned(const Elements& x) { return reinterpret_cast<uintptr_t>(x.data) % 16 == 0; }

bool suits_cudnn(DType dtype, std::initializer_list<Elements> tensors) {
  return is_real(dtype) && std::ranges::all_of(tensors, [dtype](const Elements& x) {
           return x.data == nullptr || (x.dtype == dtype && is_aligned(x));
         });
}

/// Outside convolution, what cuDNN does with bfloat16 depends on its version and on the GPU.
bool suits_cudnn_ops(DType dtype, std::initializer_list<Elements> tensors) {
  return dtype != DType::kBF16 && suits_cudnn(dtype, tensors);
}

/// Describes the transpose of a batch of matrices. An axis of size 1 may have any stride.
std::optional<GemmOperand> transpose_of(const Strided& x, int64_t rows, int64_t columns) {
  const auto leading = [](int64_t inner, int64_t inner_stride, int64_t outer,
                          int64_t outer_stride) {
    const int64_t gap = outer == 1 ? inner : outer_stride;
    return (inner == 1 || inner_stride == 1) && gap >= inner && is_size(gap) ? static_cast<int>(gap)
                                                                             : 0;
  };
  if (byte_width(x.dtype) == 2 && (!is_aligned(x) || x.strides[0] % 2 != 0)) return std::nullopt;
  if (const int by_rows = leading(columns, x.strides[2], rows, x.strides[1])) {
    return GemmOperand{x.data, false, by_rows, x.strides[0]};
  }
  if (const int by_columns = leading(rows, x.strides[1], columns, x.strides[2])) {
    return GemmOperand{x.data, true, by_columns, x.strides[0]};
  }
  return std::nullopt;
}

std::optional<WindowPlan> window_plan(const Window& w, int64_t batch, int64_t channels,
                                      int64_t result_channels) {
  const auto image = nchw(batch, channels, w.down.size, w.across.size);
  const auto result = nchw(batch, result_channels, w.down.positions, w.across.positions);
  if (!image || !result) return std::nullopt;
  for (const Slide& slide : {w.down, w.across}) {
    // cuDNN rounds the number of positions down, so it has no window that overhangs the padding.
    if (slide.source(slide.positions - 1, slide.taps - 1) >= slide.size + slide.padding) {
      return std::nullopt;
    }
    if (!is_size(slide.size + 2 * slide.padding + slide.stride + slide.dilation))
      return std::nullopt;
  }
  const auto both = [&](int64_t Slide::* field) {
    return Pair{static_cast<int>(w.down.*field), static_cast<int>(w.across.*field)};
  };
  return WindowPlan{*image,
                    *result,
                    both(&Slide::taps),
                    both(&Slide::padding),
                    both(&Slide::stride),
                    both(&Slide::dilation)};
}

constexpr std::array kWideScales{0.0, 1.0};
constexpr std::array kNarrowScales{0.0F, 1.0F};

const void* scale(DType dtype, size_t value) {
  if (dtype == DType::kF64) return &kWideScales[value];
  return &kNarrowScales[value];
}

}  // namespace

std::optional<GemmPlan> plan_for(const MatmulKernel& kernel) {
  const DType dtype = kernel.out.dtype;
  if (!is_real(dtype) || kernel.left.dtype != dtype || kernel.right.dtype != dtype ||
      !is_size(kernel.threads()) || !is_size(kernel.depth)) {
    return std::nullopt;
  }
  // A row-major product is the column-major product of the transposes, in the other order.
  const auto a = transpose_of(kernel.right, kernel.depth, kernel.columns);
  const auto b = transpose_of(kernel.left, kernel.rows, kernel.depth);
  if (!a || !b) return std::nullopt;
  return GemmPlan{static_cast<int>(kernel.columns),
                  static_cast<int>(kernel.rows),
                  static_cast<int>(kernel.depth),
                  static_cast<int>(kernel.batch),
                  *a,
                  *b};
}

std::optional<ConvPlan> plan_for(const ConvKernel& kernel) {
  const Convolution& conv = kernel.conv;
  if (!suits_cudnn(kernel.image.dtype, {kernel.image, kernel.filter, kernel.response})) {
    return std::nullopt;
  }
  const auto window = window_plan(conv.window, conv.batch, conv.channels, conv.filters);
  const auto filter =
      nchw(conv.filters, kernel.depth(), conv.window.down.taps, conv.window.across.taps);
  if (!window || !filter) return std::nullopt;
  return ConvPlan{*window, *filter, static_cast<int>(conv.groups)};
}

std::optional<WindowPlan> plan_for(const PoolKernel& kernel) {
  const Pooling& pooling = kernel.pooling;
  if (!suits_cudnn_ops(kernel.image.dtype,
                       {kernel.image, kernel.pooled, kernel.keys, kernel.pooled_keys})) {
    return std::nullopt;
  }
  for (const Slide& slide : {pooling.window.down, pooling.window.across}) {
    if (slide.dilation != 1 || slide.padding >= slide.taps) return std::nullopt;
  }
  // cuDNN is reported to start a maximum at the lowest finite number, which would hide -inf. So it
  // only spreads a gradient, over maxima that our kernel found.
  const bool spreads = kernel.backward && kernel.pooled_keys.data != nullptr;
  if (pooling.mode == PoolMode::kMax && !spreads) return std::nullopt;
  return window_plan(pooling.window, 1, pooling.planes, pooling.planes);
}

std::optional<Nchw> plan_for(const SoftmaxKernel& kernel) {
  if (!suits_cudnn_ops(kernel.x.dtype, {kernel.x, kernel.y})) return std::nullopt;
  return nchw(kernel.lanes.outer, kernel.lanes.length, kernel.lanes.inner, 1);
}

std::optional<Nchw> plan_for(const SoftmaxGradKernel& kernel) {
  if (!suits_cudnn_ops(kernel.y.dtype, {kernel.y, kernel.dy, kernel.dx})) return std::nullopt;
  return nchw(kernel.lanes.outer, kernel.lanes.length, kernel.lanes.inner, 1);
}

std::optional<Nchw> plan_for(const NormKernel& kernel) {
  const DType wide = kernel.x.dtype == DType::kF64 ? DType::kF64 : DType::kF32;
  if (!suits_cudnn_ops(kernel.x.dtype, {kernel.x, kernel.y, kernel.dx}) ||
      !suits_cudnn(wide, {kernel.weight, kernel.bias, kernel.mean, kernel.variance, kernel.dweight,
                          kernel.dbias})) {
    return std::nullopt;
  }
  // Training also forms the unbiased variance, which one value does not have.
  const bool lone = kernel.mean.data == nullptr && kernel.batch * kernel.area == 1;
  if (lone || !(kernel.eps > 0)) return std::nullopt;
  return nchw(kernel.batch, kernel.channels, kernel.area, 1);
}

const void* scale_one(DType dtype) { return scale(dtype, 1); }
const void* scale_zero(DType dtype) { return scale(dtype, 0); }

}  // namespace gradfuzz::native
