// The native engine as a library. docs/internals/native-engine.md is its guide.
#pragma once

#include "engines/native/core/runtime.h"
#include "engines/native/ops/ops.h"

namespace gradfuzz::native {

struct Options {
  /// `auto`, `cpu`, `cuda` or `cuda:N`.
  std::string device = "cpu";
  /// The name of a fault to plant, or empty.
  std::string fault;
  GridOrder grid_order = GridOrder::kAscending;
};

/// Pass the result to `activate` before making tensors.
std::shared_ptr<Runtime> make_runtime(const Options& options);

/// Launches every kind of kernel on the active runtime, in every type. On a GPU the first launch
/// compiles the PTX or loads a part of cuBLAS or cuDNN, which takes seconds.
void warm_up();

}  // namespace gradfuzz::native
