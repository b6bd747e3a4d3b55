// Bugs to measure the fuzzer by. Each wraps or replaces a part of one Runtime, so the engine's own
// code knows of none.
#pragma once

#include "engines/native/core/runtime.h"

namespace gradfuzz::native {

using Planter = std::function<void(Runtime&)>;

struct Fault {
  std::string_view name;
  std::string_view description;
  Planter plant;
  /// The type that a case must have to show it.
  std::string_view dtype = "f64";
};

const std::vector<Fault>& all_faults();
/// Throws if there is none, with a message that lists them.
const Fault& fault_named(std::string_view name);

}  // namespace gradfuzz::native
