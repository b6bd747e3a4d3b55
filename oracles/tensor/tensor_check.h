#pragma once

#include <optional>

#include "oracles/tensor/reference.h"
#include "oracles/verdict/judge.h"

namespace gradfuzz {

struct Checked {
  Verdict verdict;
  /// It is there if any number was compared.
  std::optional<Reference> reference;
};

/// Runs a case on the engine and holds each element to the reference, with no second opinion on a
/// wrong number.
Checked check_tensors(const Trace& trace, const EnginePair& engines);

}  // namespace gradfuzz
