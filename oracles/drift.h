#pragma once

#include <optional>
#include <vector>

#include "engines/engine.h"

namespace gradfuzz {

/// Of the element whose error is the largest share of its bound.
struct Deviation {
  double error = 0;
  double bound = 0;
  /// The error is past the wider bound too, that an alarm must pass.
  bool is_wrong = false;

  double share() const { return error == 0 ? 0 : error / bound; }
};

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
