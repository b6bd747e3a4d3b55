// The only device code: the bodies in kernels/, one thread for each slot of the grid.
#include "engines/native/cuda/grid.h"

namespace gradfuzz::native {
namespace {

template <class Body>
__global__ void __launch_bounds__(kBlockSize)
    run_grid(const __grid_constant__ Body body, int64_t threads) {
  run_slot(body, threads, blockIdx.x, threadIdx.x);
}

template <class Body>
cudaError_t launch_body(const Body& body, cudaStream_t stream) {
  const int64_t threads = body.threads();
  // A grid of no blocks is an error.
  if (threads == 0) return cudaSuccess;
  if (block_count(threads) > INT32_MAX) return cudaErrorInvalidConfiguration;
  run_grid<<<static_cast<unsigned>(block_count(threads)), kBlockSize, 0, stream>>>(body, threads);
  return cudaGetLastError();
}

}  // namespace

cudaError_t launch_grid(const Kernel& kernel, cudaStream_t stream) {
  return std::visit([stream](const auto& body) { return launch_body(body, stream); }, kernel);
}

}  // namespace gradfuzz::native
