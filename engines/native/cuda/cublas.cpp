#include "engines/native/cuda/vendor.h"

namespace gradfuzz::native {
namespace {

cudaDataType type_of(DType dtype) {
  if (dtype == DType::kF64) return CUDA_R_64F;
  if (dtype == DType::kF32) return CUDA_R_32F;
  return dtype == DType::kF16 ? CUDA_R_16F : CUDA_R_16BF;
}

cublasOperation_t operation(const GemmOperand& x) {
  return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

Cublas::Cublas(cudaStream_t stream) : handle_(own(api_.create, api_.destroy, "cublasCreate")) {
  check(api_.set_stream(handle_.get(), stream), "cublasSetStream");
  // The default mode has no TF32. The flag keeps partial sums of narrow types in float32.
  check(api_.set_math_mode(handle_.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "cublasSetMathMode");
  check(api_.set_atomics_mode(handle_.get(), CUBLAS_ATOMICS_NOT_ALLOWED), "cublasSetAtomicsMode");
}

int Cublas::version() const {
  int version = 0;
  check(api_.get_version(handle_.get(), &version), "cublasGetVersion");
  return version;
}

bool Cublas::run(const MatmulKernel& kernel, const GemmPlan& plan) {
  const DType dtype = kernel.out.dtype;
  const cudaDataType type = type_of(dtype);
  const cublasStatus_t status = api_.gemm(
      handle_.get(), operation(plan.a), operation(plan.b), plan.m, plan.n, plan.k, scale_one(dtype),
      plan.a.data, type, plan.a.leading, plan.a.batch_stride, plan.b.data, type, plan.b.leading,
      plan.b.batch_stride, scale_zero(dtype), kernel.out.data, type, plan.m,
      kernel.rows * kernel.columns, plan.batch,
      dtype == DType::kF64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) return false;
  check(status, "cublasGemmStridedBatchedEx");
  return true;
}

}  // namespace gradfuzz::native
