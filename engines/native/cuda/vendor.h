#pragma once

#include <memory>
#include <type_traits>

#include "engines/native/backend/backend.h"
#include "engines/native/backend/plans.h"
#include "engines/native/cuda/libraries.h"

namespace gradfuzz::native {

/// A handle with the function that destroys it. That function's status is dropped, as a destructor
/// cannot throw; a lost context shows in the next call that is checked.
template <class Handle, class Status>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;

template <class Handle, class Status>
Owned<Handle, Status> own(Status (*create)(Handle*), Status (*destroy)(Handle), const char* call) {
  Handle handle = nullptr;
  check(create(&handle), call);
  return {handle, destroy};
}

/// Each `run` returns false if the library has no such configuration.
class Cublas {
 public:
  explicit Cublas(cudaStream_t stream);

  int version() const;
  bool run(const MatmulKernel& kernel, const GemmPlan& plan);

 private:
  const CublasApi& api_ = cublas_api();
  Owned<cublasHandle_t, cublasStatus_t> handle_;
};

/// Descriptors are host objects, which need no GPU. One set serves all calls.
class CudnnDescriptors {
 public:
  CudnnDescriptors();

  /// Sets `image`, `result`, `filter` and `conv`.
  void describe(DType dtype, const ConvPlan& plan) const;
  /// Sets `image`, `result` and `pool`.
  void describe(DType dtype, PoolMode mode, const WindowPlan& plan) const;
  /// Sets `image`.
  void describe(DType dtype, const Nchw& sizes) const;
  /// Sets `image`, and `result` to describe one number for each channel.
  void describe_norm(DType dtype, const Nchw& sizes) const;

  Owned<cudnnTensorDescriptor_t, cudnnStatus_t> image;
  Owned<cudnnTensorDescriptor_t, cudnnStatus_t> result;
  Owned<cudnnFilterDescriptor_t, cudnnStatus_t> filter;
  Owned<cudnnConvolutionDescriptor_t, cudnnStatus_t> conv;
  Owned<cudnnPoolingDescriptor_t, cudnnStatus_t> pool;
};

class Cudnn {
 public:
  /// Workspace comes from `memory`.
  Cudnn(cudaStream_t stream, Backend& memory);

  size_t version() const { return api_.get_version(); }
  bool run(const ConvKernel& kernel, const ConvPlan& plan);
  bool run(const PoolKernel& kernel, const WindowPlan& plan);
  bool run(const SoftmaxKernel& kernel, const Nchw& plan);
  bool run(const SoftmaxGradKernel& kernel, const Nchw& plan);
  bool run(const NormKernel& kernel, const Nchw& plan);

 private:
  const CudnnApi& api_ = cudnn_api();
  Backend& memory_;
  Owned<cudnnHandle_t, cudnnStatus_t> handle_;
  CudnnDescriptors descriptors_;
};

}  // namespace gradfuzz::native
