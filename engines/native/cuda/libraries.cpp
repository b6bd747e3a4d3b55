#include "engines/native/cuda/libraries.h"

#include <dlfcn.h>

#include "engines/native/backend/backend.h"
#include "engines/native/core/error.h"

namespace gradfuzz::native {
namespace {

[[noreturn]] void throw_device_error(const char* call, const char* cause) {
  // Reading the last error clears it. If the device then still reports one, its context is lost.
  static_cast<void>(cudaGetLastError());
  const bool sticky = cudaDeviceSynchronize() != cudaSuccess;
  throw DeviceError(joined({call, " failed: ", cause}), sticky);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& name, const std::string& folder)
    : name_(name), handle_(dlopen(name.c_str(), RTLD_LAZY)) {
  if (handle_ == nullptr) handle_ = dlopen((folder + "/" + name).c_str(), RTLD_LAZY);
  if (handle_ == nullptr) {
    const char* cause = dlerror();
    fail("the CUDA back end needs ", name, " (--device cpu does not): ", cause);
  }
}

void* SharedLibrary::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr) fail(name_, " has no function ", name);
  return found;
}

SharedLibrary open_cublas() {
  return {"libcublas.so." + std::to_string(CUBLAS_VER_MAJOR), GRADFUZZ_CUBLAS_FOLDER};
}

SharedLibrary open_cudnn() {
  return {"libcudnn.so." + std::to_string(CUDNN_MAJOR), GRADFUZZ_CUDNN_FOLDER};
}

const CublasApi& cublas_api() {
  static const CublasApi kApi;
  return kApi;
}

const CudnnApi& cudnn_api() {
  static const CudnnApi kApi;
  return kApi;
}

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) throw_device_error(call, cudaGetErrorString(status));
}

void check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) throw_device_error(call, cublas_api().status_string(status));
}

void check(cudnnStatus_t status, const char* call) {
  if (status != CUDNN_STATUS_SUCCESS) throw_device_error(call, cudnn_api().error_string(status));
}

}  // namespace gradfuzz::native
