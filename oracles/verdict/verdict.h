#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engines/protocol/engine.h"
#include "ops/scalar/ball.h"
#include "oracles/verdict/outcome.h"

namespace gradfuzz {

/// What an engine did wrong, and what each oracle says of it.
struct Defect {
  enum class Kind : uint8_t {
    kWrongValue,
    kWrongDerivative,
    kWrongSecondDerivative,
    kWrongThirdDerivative,
    kWrongShape,
    kModifiedInput,
    kRefusal,
    kException,
    kCrash,
    kHang,
    kLostSupport,
  };
  static constexpr int kKindCount = 11;
  /// Of a wrong derivative in this mode.
  static Kind kind_in(Mode mode) { return static_cast<Kind>(order_of(mode)); }

  Kind kind = Kind::kWrongValue;
  /// One or more lines that say what happened; for an exception, the engine's own words.
  std::string message;
  /// Absent if the program itself went wrong, or if it is not known which query did.
  std::optional<size_t> query;
  ValueId subject = kAbsent;
  /// The coarsest type of the case.
  DType precision = DType::kF64;

  // The worst element, for the kinds that have one.
  /// A position in its array's data, which has two for a complex element.
  int64_t element = 0;
  /// Absent where the engine gave no gradient.
  std::optional<double> engine;
  Ball exact;
  /// What an error is measured against where the right value is zero.
  double scale = 0;
  /// The engine's number differs from run to run, as memory that was never written does.
  bool varies = false;
  /// Most of `exact.error` comes from sampling a plugin's op, so it says nothing of the terms.
  bool is_sampled = false;
  std::optional<Ball> differences;
  std::optional<double> libtorch;
  std::optional<Derivation> derivation;

  bool is_derivative() const {
    return kind >= Kind::kWrongDerivative && kind <= Kind::kWrongThirdDerivative;
  }
  bool has_element() const {
    return is_derivative() || kind == Kind::kWrongValue || kind == Kind::kModifiedInput;
  }
  /// How far from the right value a mended engine may be.
  double tolerance() const;
};

/// The slope that an engine chose for a lone op of one operand, on its kink.
struct KinkChoice {
  std::string statement;
  double at = 0;
  double slope = 0;
};

/// The reason for a doubt, where a number may have overflowed or underflowed.
inline constexpr const char* kAtTheEdge = "at the edge of the type's range";

inline constexpr const char* kHiddenDraw = "the outputs do not show what a random op drew";

/// Of a case, a model, a function, or two dumps.
struct Verdict {
  Outcome outcome = Outcome::kPass;
  /// Why it is inconclusive, or what the engine lacks.
  std::string reason;
  /// If not empty, only the first-order part of the case was judged, as the engine lacks this.
  std::string gap;
  std::optional<Defect> defect;
  /// A pass, because the engine declined a backward pass that it may decline.
  bool refused = false;
  /// A pass, but only with what some op declares that honest kernels of it lose.
  bool needed_allowance = false;
  std::optional<KinkChoice> kink;

  // Which oracles had a say.
  bool by_exact = false;
  bool by_differences = false;
  bool by_libtorch = false;
  /// The LibTorch oracle alone was off, which the engine is not blamed for.
  bool libtorch_off = false;
  /// If not empty, the exact oracle alone was off, and how. That is a bug in gradfuzz.
  std::string oracle_fault;

  /// The first doubt is the reason. It ends no check, as a later part may be provably wrong.
  void doubt(std::string why);
  void fail(Defect found);
  /// For a status other than kOk.
  void fail_with(Status status, const std::string& message);
};

std::string_view name_of(Outcome outcome);
std::string_view name_of(Defect::Kind kind);

}  // namespace gradfuzz
