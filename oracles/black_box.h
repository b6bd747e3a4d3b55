#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "ops/ir/array.h"
#include "oracles/verdict/outcome.h"

/// Judges a function that has no reference definition, by differences of its own values.
/// docs/internals/judging.md gives the method. Users include this, so it needs no other library.
namespace gradfuzz::black_box {

using Arrays = std::vector<Array>;

/// If set, every floating argument of a narrower type is to be converted to this one.
using Widening = std::optional<DType>;

/// What a Function throws when the code under test does. Any other exception ends the check.
class Raised : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `x` holds the differentiated inputs, `u` a cotangent for each floating output, and `w` one for
/// each gradient. A gradient that the framework leaves out is zeros.
class Function {
 public:
  virtual ~Function() = default;

  virtual Arrays values(const Arrays& x, Widening widening) = 0;
  /// Of sum(u * values), for each of `x`.
  virtual Arrays gradient(const Arrays& x, const Arrays& u, Widening widening) = 0;
  /// The gradient of sum(w * gradient), for each of `x` and then each of `u`.
  virtual Arrays second(const Arrays& x, const Arrays& u, const Arrays& w, Widening widening) = 0;

  virtual std::string input_name(size_t index) const { return "input " + std::to_string(index); }
  virtual std::string output_name(size_t index) const { return "output " + std::to_string(index); }
};

struct Options {
  /// 1 for gradients alone, 2 for their gradients too.
  int order = 2;
  /// Whether the function may be called with wider types than it was given.
  bool widen = true;
  uint64_t seed = 0;
};

/// A function is never unsupported.
using gradfuzz::Outcome;

struct Place {
  std::string tensor;
  Shape element;
};

struct Mismatch {
  int order = 1;
  /// Absent if the error shows only in a weighted sum of the outputs.
  std::optional<Place> output;
  /// One for each order.
  std::vector<Place> inputs;
  double actual = 0;
  double expected = 0;
};

/// What users see of a function's verdict.
struct Report {
  Outcome outcome = Outcome::kInconclusive;
  std::string message;
  /// Of a failure, unless it is that the function raised.
  std::optional<Mismatch> mismatch;
  /// Elements of the inputs, counted once for each order. The second counts the cotangents too.
  int64_t compared = 0;
  int64_t unresolved = 0;
  /// Elements at which the function has no derivative of some order: a lower bound, if many do.
  int64_t kinks = 0;
  /// An error of this share of an input's whole gradient would have shown.
  double resolution = 0;
  /// The type in which the differences were taken.
  DType dtype = DType::kF64;
};

/// Throws std::invalid_argument for an order other than 1 or 2, or an input that is not floating.
Report check(Function& function, const Arrays& inputs, const Options& options = {});

}  // namespace gradfuzz::black_box
