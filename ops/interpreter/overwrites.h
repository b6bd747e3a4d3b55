#pragma once

#include <string>
#include <vector>

#include "ops/ir/case.h"

namespace gradfuzz {

/// A write to storage that a differentiated call had read or produced, each as `show` prints it.
struct Overwrite {
  std::string write;
  std::string read;
  /// The name under which the call knew the storage.
  std::string tensor;
};

/// Those that come before this query and that its backward pass goes through. Calls that need
/// no value for their derivative are left out, unless there is no other.
std::vector<Overwrite> overwrites_before(const Case& c, size_t query);

}  // namespace gradfuzz
