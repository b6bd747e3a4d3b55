#pragma once

#include "ops/ir/array.h"

namespace gradfuzz::libtorch {

/// While it lives, each float64 tensor that an op saves for its backward pass keeps only as many
/// digits as this type has. A formula such as `1 - y²` then loses what it would in that type.
class SavedRounding {
 public:
  explicit SavedRounding(DType dtype);
  ~SavedRounding();
  SavedRounding(const SavedRounding&) = delete;
  SavedRounding& operator=(const SavedRounding&) = delete;
};

}  // namespace gradfuzz::libtorch
