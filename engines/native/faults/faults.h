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
  /// Only of a fault that needs a large case: the op that has it.
  std::string_view op;
};

/// Those that a small case can show.
const std::vector<Fault>& all_faults();
/// Those that need a real size, and some of them a layout or several threads too.
const std::vector<Fault>& all_large_faults();
/// Throws if there is none, with a message that lists them.
const Fault& fault_named(std::string_view name);

}  // namespace gradfuzz::native
