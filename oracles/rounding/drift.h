#pragma once

#include <optional>
#include <vector>

#include "engines/protocol/engine.h"
#include "oracles/rounding/deviation.h"

namespace gradfuzz {

/// How far the engine is from the reference at one result of a top-level statement.
struct Drift {
  size_t statement = 0;
  ValueId result = kAbsent;
  DType dtype = DType::kF64;
  /// Of its value when the program ends.
  Deviation value;
  /// Of the gradient there, for the case's first reverse query, if that can be asked.
  std::optional<Deviation> gradient;
};

/// From one run that returns every such result. Empty if the engine or the oracles cannot say.
std::vector<Drift> drift_of(const Case& c, Engine& engine);

}  // namespace gradfuzz
