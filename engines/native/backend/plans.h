// Whether cuBLAS or cuDNN can stand in for a kernel, and with which arguments. This needs no CUDA
// header, so all of it is tested without a GPU. No plan means that our own kernel runs.
#pragma once

#include <array>
#include <optional>

#include "engines/native/kernels/kernel.h"

namespace gradfuzz::native {

/// A column-major matrix, as BLAS takes it.
struct GemmOperand {
  const void* data = nullptr;
  bool transposed = false;
  int leading = 1;
  int64_t batch_stride = 0;
};

/// C = op(A) op(B), where C is m by n and packed.
struct GemmPlan {
  int m = 0;
  int n = 0;
  int k = 0;
  int batch = 0;
  GemmOperand a;
  GemmOperand b;
};

/// The sizes of a packed tensor, as cuDNN takes them: batch, channels, height, width.
using Nchw = std::array<int, 4>;
/// Down, then across.
using Pair = std::array<int, 2>;

struct WindowPlan {
  Nchw image{};
  Nchw result{};
  Pair taps{};
  Pair padding{};
  Pair stride{};
  Pair dilation{};
};

struct ConvPlan : WindowPlan {
  Nchw filter{};
  int groups = 1;
};

std::optional<GemmPlan> plan_for(const MatmulKernel& kernel);
std::optional<ConvPlan> plan_for(const ConvKernel& kernel);
std::optional<WindowPlan> plan_for(const PoolKernel& kernel);
/// The lanes run along the channels.
std::optional<Nchw> plan_for(const SoftmaxKernel& kernel);
std::optional<Nchw> plan_for(const SoftmaxGradKernel& kernel);
std::optional<Nchw> plan_for(const NormKernel& kernel);

/// The 1 and 0 that tell either library to overwrite its output. They are read as double with
/// float64 data, and as float with every other type.
const void* scale_one(DType dtype);
const void* scale_zero(DType dtype);

}  // namespace gradfuzz::native
