#pragma once

#include <variant>

#include "engines/native/kernels/lanes.h"
#include "engines/native/kernels/layers.h"
#include "engines/native/kernels/map.h"

namespace gradfuzz::native {

/// A kernel is its arguments, a count of `threads()`, and a body that each thread calls with its
/// own number. No thread reads what another writes.
using Kernel = std::variant<MapKernel, ReduceKernel, ScanKernel, IndexKernel, SoftmaxKernel,
                            SoftmaxGradKernel, MatmulKernel, ConvKernel, PoolKernel, NormKernel>;

inline constexpr int64_t kBlockSize = 64;

inline int64_t block_count(int64_t threads) { return (threads + kBlockSize - 1) / kBlockSize; }

/// What one slot of the grid does, on either device. The last block has idle slots.
template <class Body>
GRADFUZZ_HOST_DEVICE void run_slot(const Body& body, int64_t threads, int64_t block, int64_t slot) {
  const int64_t thread = block * kBlockSize + slot;
  if (thread < threads) body(thread);
}

}  // namespace gradfuzz::native
