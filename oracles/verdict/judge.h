#pragma once

#include "engines/protocol/engine.h"
#include "ops/interpreter/trace.h"
#include "oracles/verdict/verdict.h"

namespace gradfuzz {

/// The exact oracle checks every element in any case. This says what else runs.
enum class Effort : uint8_t {
  /// For the reducer: differences of the reference are enough to confirm a suspect.
  kQuick,
  /// A suspect goes to differences of the engine's own forward pass, and to LibTorch.
  kSuspects,
  /// So does a case that passes, to LibTorch and to differences of the reference, as a check on
  /// the exact oracle.
  kAll,
};

struct EnginePair {
  Engine& engine;
  Engine& libtorch;
  /// False if the engine is PyTorch in any form, which is not its own second opinion.
  bool libtorch_is_independent = true;
};

/// Runs a case on the engine, and judges its answers.
Verdict judge(const Trace& trace, const EnginePair& engines, Effort effort);

}  // namespace gradfuzz
