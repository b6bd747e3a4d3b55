#include <algorithm>
#include <cstdlib>

#include "engines/native/backend/memory_pool.h"
#include "engines/native/cuda/grid.h"
#include "engines/native/cuda/vendor.h"

namespace gradfuzz::native {
namespace {

void* device_allocate(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), "cudaMalloc");
  return memory;
}

/// This runs in destructors. It can fail only with a lost context, which the next check reports.
void device_free(void* memory) { static_cast<void>(cudaFree(memory)); }

cudaError_t create_stream(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
}

/// A pool hides a read past a tensor's end from compute-sanitizer, so it can be turned off.
bool wants_pool() {
  const char* setting = std::getenv("GRADFUZZ_CUDA_POOL");
  return setting == nullptr || std::string_view(setting) != "off";
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int ordinal) : ordinal_(ordinal) {}

  std::string device() const override { return "cuda:" + std::to_string(ordinal_); }

  std::map<std::string, std::string> settings() const override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal_), "cudaGetDeviceProperties");
    return {{"tf32", "off"},
            {"determinism", "on"},
            {"gpu", properties.name},
            {"cublas", std::to_string(cublas_.version())},
            {"cudnn", std::to_string(cudnn_.version())}};
  }

  void* allocate(size_t bytes) override {
    return pooled_ ? pool_.allocate(bytes) : device_allocate(bytes);
  }

  void release(void* memory, size_t bytes) noexcept override {
    pooled_ ? pool_.release(memory, bytes) : device_free(memory);
  }

  /// A copy from pageable memory returns once the source is staged, so the caller may free it.
  void upload(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_.get()),
          "cudaMemcpyAsync");
  }

  void download(void* to, const void* from, size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_.get()),
          "cudaMemcpyAsync");
    check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize");
  }

  void launch(const Kernel& kernel) override {
    if (std::visit([this](const auto& body) { return run_in_library(body); }, kernel)) {
      ++library_launches_;
    } else {
      check(launch_grid(kernel, stream_.get()), "a kernel launch");
    }
  }

  int64_t library_launches() const override { return library_launches_; }

 private:
  template <class Body>
  bool run_in_library(const Body& body) {
    if constexpr (std::is_same_v<Body, MatmulKernel>) {
      const auto plan = plan_for(body);
      return plan && cublas_.run(body, *plan);
    } else if constexpr (requires { plan_for(body); }) {
      const auto plan = plan_for(body);
      return plan && cudnn_.run(body, *plan);
    }
    return false;
  }

  int ordinal_;
  bool pooled_ = wants_pool();
  int64_t library_launches_ = 0;
  Owned<cudaStream_t, cudaError_t> stream_ =
      own(create_stream, cudaStreamDestroy, "cudaStreamCreateWithFlags");
  MemoryPool pool_{device_allocate, device_free};
  Cublas cublas_{stream_.get()};
  Cudnn cudnn_{stream_.get(), *this};
};

}  // namespace

GpuSurvey survey_gpus() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return {.why_none = "no NVIDIA driver is installed"};
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return {count};
  return {.why_none = cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status)};
}

std::shared_ptr<Backend> make_cuda_backend(int ordinal) {
  check(cudaSetDevice(ordinal), "cudaSetDevice");
  return std::make_shared<CudaBackend>(ordinal);
}

}  // namespace gradfuzz::native
