#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/ir/case.h"

namespace gradfuzz {

/// A direction in which to move some inputs, and a first step that crosses no kink.
struct Move {
  double step = 0;
  std::vector<std::pair<ValueId, Array>> inputs;
};

/// The derivative, along each of its moves in turn, of a weighted sum of outputs.
struct Difference {
  /// Each with the position of its output.
  std::vector<std::pair<size_t, Array>> weights;
  std::vector<Move> moves;
};

/// How to get a right value from forward passes alone: as the sum of these derivatives, each by
/// central differences at its steps times 1, 1/2, 1/4 and 1/8, with Richardson extrapolation.
struct Derivation {
  /// The case's program with no queries, made Perturbable where `rewritten` says so.
  Case program;
  bool rewritten = false;
  std::vector<Difference> terms;
};

/// What a reproducer must show about a case.
struct Claim {
  enum class Check : uint8_t {
    kElement,    // an element of `subject` is within `tolerance` of `expected`
    kShape,      // `subject` has `shape` and `dtype`
    kCompletes,  // the program and its queries raise nothing
    kSurvives,   // as kCompletes, and the process neither dies nor takes more than `seconds`
  };

  Check check = Check::kCompletes;
  /// One line of the harness's own words.
  std::string summary;
  /// An output, a query's result (zeros if the engine gives none), or an input or direction as it
  /// is after the last query.
  ValueId subject = kAbsent;
  /// In row-major order, with two positions for a complex element.
  int64_t element = 0;
  double expected = 0;
  double tolerance = 0;
  Shape shape;
  DType dtype = DType::kF64;
  double seconds = 0;
  /// How many times to run the case; one wrong run shows the bug.
  int runs = 1;
  /// Raising an exception passes too, as a refusal is one right way to mend this wrong answer.
  bool may_refuse = false;
  std::optional<Derivation> derivation;
};

std::string_view name_of(Claim::Check check);

}  // namespace gradfuzz
