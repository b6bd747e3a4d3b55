#pragma once

#include <optional>

#include "oracles/tensor/reference.h"
#include "oracles/verdict/judge.h"

namespace gradfuzz {

// The reasons for a doubt, where a large case was too much for the engine.
inline constexpr const char* kPastMemory = "the engine went past --memory at this size";
inline constexpr const char* kPastTimeout = "the engine went past --timeout at this size";

struct Checked {
  Verdict verdict;
  /// It is there if any number was compared.
  std::optional<Reference> reference;
};

/// Runs a case on the engine and holds each element to the reference, with no second opinion on a
/// wrong number.
Checked check_tensors(const Trace& trace, const EnginePair& engines);

}  // namespace gradfuzz
