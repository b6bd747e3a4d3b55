#pragma once

#include "oracles/rounding/tensor_bound.h"

/// A piece is a few statements of a model as a case of their own, on the values that one engine
/// gave them. It is judged with no drift from the statements before it.
namespace gradfuzz {

/// What an engine computed for the tensors of a model, by id.
struct Observed {
  /// With the values of the inputs.
  explicit Observed(const Case& model);

  /// Whether it is real, and depends on a differentiated input. Its value must be known.
  bool is_tracked(ValueId id) const { return depends[id] && is_real(values[id].dtype); }
  void record(const Statement& call, std::span<Array> results);

  std::vector<Array> values;
  std::vector<bool> depends;
  /// Empty where the engine gave none.
  std::vector<std::optional<Array>> gradients;
};

enum class Asking : uint8_t {
  kValues,
  /// With the observed gradients as cotangents.
  kObservedGradients,
  kAnyGradients,
  kSecondDerivatives,
};

struct ModelPiece {
  Case c;
  /// For each input, the model's id of it.
  ValueIds sources;
};

/// Each operand is an input, even where another of the statements made it.
ModelPiece piece_of(const Case& model, const std::vector<size_t>& statements,
                    const Observed& observed, Asking asking);

/// The status of the first part of a reply that is not in order, and its message.
struct Trouble {
  Status status = Status::kOk;
  std::string message;

  explicit operator bool() const { return status != Status::kOk; }
};
Trouble trouble_in(const Reply& reply);

/// Answers "unsupported" itself for what the engine does not declare.
Reply run_if_declared(Engine& engine, const Case& c);

/// How an engine goes wrong on a case, as far as the bounds can tell.
struct Symptom {
  Trouble trouble;
  /// The first tensor that diverges, or else the worst suspect, if there is one.
  ValueId subject = kAbsent;
  Gap gap;
  /// Why not every tensor could be compared.
  std::string doubt;

  bool shows() const { return trouble || subject != kAbsent; }
};
Symptom symptom_of(const Case& c, Engine& engine, Engine& oracle);

/// Crops the inputs of a piece for as long as it shows the symptom, down to so many elements.
Case cropped(Case piece, const Symptom& symptom, size_t elements, Engine& engine, Engine& oracle);

/// Of the inputs and directions.
size_t given_elements(const Case& c);

}  // namespace gradfuzz
