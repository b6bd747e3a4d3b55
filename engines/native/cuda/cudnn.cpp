#include "engines/native/core/error.h"
#include "engines/native/cuda/vendor.h"

namespace gradfuzz::native {
namespace {

// Of cuDNN's algorithms, these three are deterministic and involve no transform that loses digits.
constexpr auto kForward = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
constexpr auto kForImage = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
constexpr auto kForFilter = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

cudnnDataType_t type_of(DType dtype) {
  if (dtype == DType::kF64) return CUDNN_DATA_DOUBLE;
  if (dtype == DType::kF32) return CUDNN_DATA_FLOAT;
  return dtype == DType::kF16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

cudnnPoolingMode_t mode_of(PoolMode mode) {
  if (mode == PoolMode::kMax) return CUDNN_POOLING_MAX_DETERMINISTIC;
  return mode == PoolMode::kMeanWithPadding ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                            : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
}

cudnnSoftmaxAlgorithm_t softmax_form(bool logarithm) {
  return logarithm ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE;
}

void set_tensor(cudnnTensorDescriptor_t tensor, DType dtype, const Nchw& sizes) {
  const auto [n, c, h, w] = sizes;
  check(cudnn_api().set_tensor(tensor, CUDNN_TENSOR_NCHW, type_of(dtype), n, c, h, w),
        "cudnnSetTensor4dDescriptor");
}

void expect_result(const char* op, const Nchw& theirs, const Nchw& ours) {
  if (theirs == ours) return;
  fail(op, ": cuDNN expects a result of shape ", Dims{theirs[0], theirs[1], theirs[2], theirs[3]},
       ", not ", Dims{ours[0], ours[1], ours[2], ours[3]});
}

/// False if cuDNN lacks the configuration; any other failure throws.
bool supported(cudnnStatus_t status, const char* call) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  check(status, call);
  return true;
}

}  // namespace

CudnnDescriptors::CudnnDescriptors()
    : image(own(cudnn_api().create_tensor, cudnn_api().destroy_tensor,
                "cudnnCreateTensorDescriptor")),
      result(own(cudnn_api().create_tensor, cudnn_api().destroy_tensor,
                 "cudnnCreateTensorDescriptor")),
      filter(own(cudnn_api().create_filter, cudnn_api().destroy_filter,
                 "cudnnCreateFilterDescriptor")),
      conv(own(cudnn_api().create_conv, cudnn_api().destroy_conv,
               "cudnnCreateConvolutionDescriptor")),
      pool(own(cudnn_api().create_pool, cudnn_api().destroy_pool, "cudnnCreatePoolingDescriptor")) {
}

void CudnnDescriptors::describe(DType dtype, const ConvPlan& plan) const {
  const CudnnApi& api = cudnn_api();
  set_tensor(image.get(), dtype, plan.image);
  set_tensor(result.get(), dtype, plan.result);
  const auto [k, c, h, w] = plan.filter;
  check(api.set_filter(filter.get(), type_of(dtype), CUDNN_TENSOR_NCHW, k, c, h, w),
        "cudnnSetFilter4dDescriptor");
  check(api.set_conv(conv.get(), plan.padding[0], plan.padding[1], plan.stride[0], plan.stride[1],
                     plan.dilation[0], plan.dilation[1], CUDNN_CROSS_CORRELATION,
                     dtype == DType::kF64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT),
        "cudnnSetConvolution2dDescriptor");
  check(api.set_conv_groups(conv.get(), plan.groups), "cudnnSetConvolutionGroupCount");
  // The default math type would allow TF32.
  check(api.set_conv_math(conv.get(), CUDNN_FMA_MATH), "cudnnSetConvolutionMathType");
  Nchw shape{};
  check(api.conv_shape(conv.get(), image.get(), filter.get(), &shape[0], &shape[1], &shape[2],
                       &shape[3]),
        "cudnnGetConvolution2dForwardOutputDim");
  expect_result("convolution", shape, plan.result);
}

void CudnnDescriptors::describe(DType dtype, PoolMode mode, const WindowPlan& plan) const {
  const CudnnApi& api = cudnn_api();
  set_tensor(image.get(), dtype, plan.image);
  set_tensor(result.get(), dtype, plan.result);
  check(api.set_pool(pool.get(), mode_of(mode), CUDNN_PROPAGATE_NAN, plan.taps[0], plan.taps[1],
                     plan.padding[0], plan.padding[1], plan.stride[0], plan.stride[1]),
        "cudnnSetPooling2dDescriptor");
  Nchw shape{};
  check(api.pool_shape(pool.get(), image.get(), &shape[0], &shape[1], &shape[2], &shape[3]),
        "cudnnGetPooling2dForwardOutputDim");
  expect_result("pooling", shape, plan.result);
}

void CudnnDescriptors::describe(DType dtype, const Nchw& sizes) const {
  set_tensor(image.get(), dtype, sizes);
}

void CudnnDescriptors::describe_norm(DType dtype, const Nchw& sizes) const {
  describe(dtype, sizes);
  check(cudnn_api().derive_norm_tensor(result.get(), image.get(), CUDNN_BATCHNORM_SPATIAL),
        "cudnnDeriveBNTensorDescriptor");
}

Cudnn::Cudnn(cudaStream_t stream, Backend& memory)
    : memory_(memory), handle_(own(api_.create, api_.destroy, "cudnnCreate")) {
  check(api_.set_stream(handle_.get(), stream), "cudnnSetStream");
}

bool Cudnn::run(const ConvKernel& kernel, const ConvPlan& plan) {
  const DType dtype = kernel.image.dtype;
  descriptors_.describe(dtype, plan);
  auto* const handle = handle_.get();
  auto* const x = descriptors_.image.get();
  auto* const w = descriptors_.filter.get();
  auto* const y = descriptors_.result.get();
  auto* const conv = descriptors_.conv.get();
  const void* one = scale_one(dtype);
  const void* zero = scale_zero(dtype);

  size_t bytes = 0;
  const auto with_workspace = [&](cudnnStatus_t sized, const char* name, const auto& call) {
    if (!supported(sized, name)) return false;
    void* workspace = memory_.allocate(bytes);
    const cudnnStatus_t status = call(workspace);
    memory_.release(workspace, bytes);
    return supported(status, name);
  };
  if (kernel.wanted == ConvPart::kImage) {
    return with_workspace(api_.conv_image_workspace(handle, w, y, conv, x, kForImage, &bytes),
                          "cudnnConvolutionBackwardData", [&](void* workspace) {
                            return api_.conv_image(handle, one, w, kernel.filter.data, y,
                                                   kernel.response.data, conv, kForImage, workspace,
                                                   bytes, zero, x, kernel.image.data);
                          });
  }
  if (kernel.wanted == ConvPart::kFilter) {
    return with_workspace(api_.conv_filter_workspace(handle, x, y, conv, w, kForFilter, &bytes),
                          "cudnnConvolutionBackwardFilter", [&](void* workspace) {
                            return api_.conv_filter(handle, one, x, kernel.image.data, y,
                                                    kernel.response.data, conv, kForFilter,
                                                    workspace, bytes, zero, w, kernel.filter.data);
                          });
  }
  return with_workspace(api_.conv_workspace(handle, x, w, conv, y, kForward, &bytes),
                        "cudnnConvolutionForward", [&](void* workspace) {
                          return api_.conv(handle, one, x, kernel.image.data, w, kernel.filter.data,
                                           conv, kForward, workspace, bytes, zero, y,
                                           kernel.response.data);
                        });
}

bool Cudnn::run(const PoolKernel& kernel, const WindowPlan& plan) {
  const DType dtype = kernel.image.dtype;
  descriptors_.describe(dtype, kernel.pooling.mode, plan);
  auto* const x = descriptors_.image.get();
  auto* const y = descriptors_.result.get();
  if (!kernel.backward) {
    return supported(api_.pool(handle_.get(), descriptors_.pool.get(), scale_one(dtype), x,
                               kernel.image.data, scale_zero(dtype), y, kernel.pooled.data),
                     "cudnnPoolingForward");
  }
  // A mean's gradient does not depend on the forward tensors, so any of the right size will do.
  const bool maximum = kernel.pooling.mode == PoolMode::kMax;
  const void* forward_in = (maximum ? kernel.keys : kernel.image).data;
  const void* forward_out = (maximum ? kernel.pooled_keys : kernel.pooled).data;
  return supported(api_.pool_backward(handle_.get(), descriptors_.pool.get(), scale_one(dtype), y,
                                      forward_out, y, kernel.pooled.data, x, forward_in,
                                      scale_zero(dtype), x, kernel.image.data),
                   "cudnnPoolingBackward");
}

bool Cudnn::run(const SoftmaxKernel& kernel, const Nchw& plan) {
  const DType dtype = kernel.x.dtype;
  descriptors_.describe(dtype, plan);
  auto* const all = descriptors_.image.get();
  return supported(
      api_.softmax(handle_.get(), softmax_form(kernel.logarithm), CUDNN_SOFTMAX_MODE_CHANNEL,
                   scale_one(dtype), all, kernel.x.data, scale_zero(dtype), all, kernel.y.data),
      "cudnnSoftmaxForward");
}

bool Cudnn::run(const SoftmaxGradKernel& kernel, const Nchw& plan) {
  const DType dtype = kernel.y.dtype;
  descriptors_.describe(dtype, plan);
  auto* const all = descriptors_.image.get();
  return supported(
      api_.softmax_backward(handle_.get(), softmax_form(kernel.logarithm),
                            CUDNN_SOFTMAX_MODE_CHANNEL, scale_one(dtype), all, kernel.y.data, all,
                            kernel.dy.data, scale_zero(dtype), all, kernel.dx.data),
      "cudnnSoftmaxBackward");
}

bool Cudnn::run(const NormKernel& kernel, const Nchw& plan) {
  const DType dtype = kernel.x.dtype;
  descriptors_.describe_norm(dtype, plan);
  auto* const x = descriptors_.image.get();
  auto* const channels = descriptors_.result.get();
  const void* one = scale_one(dtype);
  const void* zero = scale_zero(dtype);
  // Null stands for running statistics that are not kept, and for saved ones that are recomputed.
  if (kernel.backward) {
    return supported(api_.norm_backward(handle_.get(), CUDNN_BATCHNORM_SPATIAL, one, zero, one,
                                        zero, x, kernel.x.data, x, kernel.y.data, x, kernel.dx.data,
                                        channels, kernel.weight.data, kernel.dweight.data,
                                        kernel.dbias.data, kernel.eps, nullptr, nullptr),
                     "cudnnBatchNormalizationBackward");
  }
  if (kernel.mean.data != nullptr) {
    return supported(
        api_.norm_inference(handle_.get(), CUDNN_BATCHNORM_SPATIAL, one, zero, x, kernel.x.data, x,
                            kernel.y.data, channels, kernel.weight.data, kernel.bias.data,
                            kernel.mean.data, kernel.variance.data, kernel.eps),
        "cudnnBatchNormalizationForwardInference");
  }
  return supported(
      api_.norm_training(handle_.get(), CUDNN_BATCHNORM_SPATIAL, one, zero, x, kernel.x.data, x,
                         kernel.y.data, channels, kernel.weight.data, kernel.bias.data, 1.0,
                         nullptr, nullptr, kernel.eps, nullptr, nullptr),
      "cudnnBatchNormalizationForwardTraining");
}

}  // namespace gradfuzz::native
