#pragma once

#include "oracles/rounding/drift.h"
#include "oracles/verdict/judge.h"

namespace gradfuzz {

struct ModelVerdict {
  Verdict verdict;
  /// The first statement that goes wrong, or that the engine lacks: the earliest for a value, and
  /// the latest for a derivative, as a backward pass meets that one first.
  std::optional<size_t> statement;
  /// A case that the reference can run, and that the verdict's defect is about.
  Case failing;
  /// That case is the whole model, and small enough to search for its first wrong statement.
  bool is_searchable = false;
  /// One line for each thing that was compared, that diverged, or that was let pass.
  std::vector<std::string> notes;
  /// Each statement's own error, with none carried over from the others.
  std::vector<Drift> rows;
};

/// Holds each statement of a model to the LibTorch oracle, on the operands that the engine itself
/// computed. What diverges is cut down until the usual oracles can confirm it. Throws InvalidCase
/// if neither the engine nor the oracle can run a statement.
ModelVerdict judge_model(const Case& model, const EnginePair& engines);

/// Such as `statement 4, in layer1.conv: y = conv2d(x, w)`.
std::string place_of(const Case& c, size_t statement);

}  // namespace gradfuzz
