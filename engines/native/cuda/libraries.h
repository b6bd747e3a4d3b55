// cuBLAS and cuDNN are opened when a GPU is first used. Linking them would map hundreds of
// megabytes at every start of a worker, and would keep it from starting where they are missing.
#pragma once

#include <cublas_v2.h>
#include <cudnn.h>

#include <string>

namespace gradfuzz::native {

/// Stays open for the life of the process. Both functions throw if they cannot do as asked.
class SharedLibrary {
 public:
  /// Tries the loader's own search, and then the folder where the build found the library.
  SharedLibrary(const std::string& name, const std::string& folder);
  void* symbol(const char* name) const;

 private:
  std::string name_;
  void* handle_;
};

// The header gives each function's type, so the compiler checks every call as if it were linked.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a declarator
#define GRADFUZZ_IMPORT(member, function) \
  decltype(&(function)) member = reinterpret_cast<decltype(&(function))>(library.symbol(#function))
// NOLINTEND(bugprone-macro-parentheses)

SharedLibrary open_cublas();
SharedLibrary open_cudnn();

struct CublasApi {
  SharedLibrary library = open_cublas();
  GRADFUZZ_IMPORT(create, cublasCreate_v2);
  GRADFUZZ_IMPORT(destroy, cublasDestroy_v2);
  GRADFUZZ_IMPORT(get_version, cublasGetVersion_v2);
  GRADFUZZ_IMPORT(status_string, cublasGetStatusString);
  GRADFUZZ_IMPORT(set_stream, cublasSetStream_v2);
  GRADFUZZ_IMPORT(set_math_mode, cublasSetMathMode);
  GRADFUZZ_IMPORT(set_atomics_mode, cublasSetAtomicsMode);

  // The header overloads this name in C++, so the cast picks the exported function by its type.
  using Gemm = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                  int, const void*, const void*, cudaDataType, int, long long,
                                  const void*, cudaDataType, int, long long, const void*, void*,
                                  cudaDataType, int, long long, int, cublasComputeType_t,
                                  cublasGemmAlgo_t);
  decltype(static_cast<Gemm>(cublasGemmStridedBatchedEx)) gemm =
      reinterpret_cast<Gemm>(library.symbol("cublasGemmStridedBatchedEx"));
};

struct CudnnApi {
  SharedLibrary library = open_cudnn();
  GRADFUZZ_IMPORT(create, cudnnCreate);
  GRADFUZZ_IMPORT(destroy, cudnnDestroy);
  GRADFUZZ_IMPORT(get_version, cudnnGetVersion);
  GRADFUZZ_IMPORT(error_string, cudnnGetErrorString);
  GRADFUZZ_IMPORT(set_stream, cudnnSetStream);
  GRADFUZZ_IMPORT(create_tensor, cudnnCreateTensorDescriptor);
  GRADFUZZ_IMPORT(destroy_tensor, cudnnDestroyTensorDescriptor);
  GRADFUZZ_IMPORT(set_tensor, cudnnSetTensor4dDescriptor);
  GRADFUZZ_IMPORT(create_filter, cudnnCreateFilterDescriptor);
  GRADFUZZ_IMPORT(destroy_filter, cudnnDestroyFilterDescriptor);
  GRADFUZZ_IMPORT(set_filter, cudnnSetFilter4dDescriptor);
  GRADFUZZ_IMPORT(create_conv, cudnnCreateConvolutionDescriptor);
  GRADFUZZ_IMPORT(destroy_conv, cudnnDestroyConvolutionDescriptor);
  GRADFUZZ_IMPORT(set_conv, cudnnSetConvolution2dDescriptor);
  GRADFUZZ_IMPORT(set_conv_groups, cudnnSetConvolutionGroupCount);
  GRADFUZZ_IMPORT(set_conv_math, cudnnSetConvolutionMathType);
  GRADFUZZ_IMPORT(conv_shape, cudnnGetConvolution2dForwardOutputDim);
  GRADFUZZ_IMPORT(conv_workspace, cudnnGetConvolutionForwardWorkspaceSize);
  GRADFUZZ_IMPORT(conv, cudnnConvolutionForward);
  GRADFUZZ_IMPORT(conv_image_workspace, cudnnGetConvolutionBackwardDataWorkspaceSize);
  GRADFUZZ_IMPORT(conv_image, cudnnConvolutionBackwardData);
  GRADFUZZ_IMPORT(conv_filter_workspace, cudnnGetConvolutionBackwardFilterWorkspaceSize);
  GRADFUZZ_IMPORT(conv_filter, cudnnConvolutionBackwardFilter);
  GRADFUZZ_IMPORT(create_pool, cudnnCreatePoolingDescriptor);
  GRADFUZZ_IMPORT(destroy_pool, cudnnDestroyPoolingDescriptor);
  GRADFUZZ_IMPORT(set_pool, cudnnSetPooling2dDescriptor);
  GRADFUZZ_IMPORT(pool_shape, cudnnGetPooling2dForwardOutputDim);
  GRADFUZZ_IMPORT(pool, cudnnPoolingForward);
  GRADFUZZ_IMPORT(pool_backward, cudnnPoolingBackward);
  GRADFUZZ_IMPORT(softmax, cudnnSoftmaxForward);
  GRADFUZZ_IMPORT(softmax_backward, cudnnSoftmaxBackward);
  GRADFUZZ_IMPORT(derive_norm_tensor, cudnnDeriveBNTensorDescriptor);
  GRADFUZZ_IMPORT(norm_training, cudnnBatchNormalizationForwardTraining);
  GRADFUZZ_IMPORT(norm_inference, cudnnBatchNormalizationForwardInference);
  GRADFUZZ_IMPORT(norm_backward, cudnnBatchNormalizationBackward);
};

#undef GRADFUZZ_IMPORT

const CublasApi& cublas_api();
const CudnnApi& cudnn_api();

/// Each throws a DeviceError that names the call, unless the status is success.
void check(cudaError_t status, const char* call);
void check(cublasStatus_t status, const char* call);
void check(cudnnStatus_t status, const char* call);

}  // namespace gradfuzz::native
