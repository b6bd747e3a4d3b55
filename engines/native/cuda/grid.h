#pragma once

#include <cuda_runtime_api.h>

#include "engines/native/kernels/kernel.h"

namespace gradfuzz::native {

/// Queues the kernel's own body. The status is that of the launch, not of the run.
cudaError_t launch_grid(const Kernel& kernel, cudaStream_t stream);

}  // namespace gradfuzz::native
