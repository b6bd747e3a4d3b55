#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ops/ir/array.h"
#include "oracles/verdict/outcome.h"

/// Judges a user's function, by differences of its own values or by the user's reference.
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

/// The same, for an error that declines a call on purpose, as when a graph has been freed.
class Refused : public Raised {
 public:
  using Raised::Raised;
};

/// A way in which training may call a backward pass.
struct Situation {
  enum class Kind : uint8_t {
    kPlain,
    /// Each cotangent has its axes in memory in reverse order.
    kTransposed,
    /// Each has the strides of its output.
    kLikeOutput,
    /// Each is every second element of a larger tensor, or its rows have gaps between them.
    kSliced,
    kPadded,
    /// Each is its own first element, or first slice across an axis, repeated with a stride of 0.
    kBroadcast,
    kBroadcastFirstAxis,
    kBroadcastLastAxis,
    /// Only the chosen outputs get a cotangent.
    kAbsent,
    /// Only the chosen inputs need a gradient. The others get zeros.
    kSubset,
    /// The result is that of a second backward pass over the same graph.
    kSecondBackward,
    /// The function is called on other inputs before the backward pass.
    kTwoForwards,
    /// New tensors are full of NaN. The result is the gradients, and then the outputs.
    kPoisoned,
    /// What the passes wrote to is reported.
    kWatched,
  };

  Kind kind = Kind::kPlain;
  std::vector<bool> chosen;
  /// The cotangent is contiguous. A watched one is otherwise laid out as its output.
  bool packed = false;
};

/// A tensor that has changed, although it was not the function's to change.
struct Write {
  enum class Kind : uint8_t {
    kCotangent,
    /// By the forward pass, and autograd was not told.
    kInput,
    /// An input or an output, by the backward pass, and autograd was not told.
    kSaved,
    /// An output, by a later call.
    kEarlierOutput,
  };

  Kind kind = Kind::kCotangent;
  std::string tensor;
};

struct Observation {
  Arrays results;
  std::vector<Write> writes;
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

  /// The gradient in a situation, if the framework has that one. `other` is for kTwoForwards.
  virtual std::optional<Observation> observe(const Situation& /*situation*/, const Arrays& /*x*/,
                                             const Arrays& /*u*/, const Arrays& /*other*/) {
    return std::nullopt;
  }
  /// The outputs' derivatives along `v` in forward mode, if the function has that.
  virtual std::optional<Arrays> tangent(const Arrays& /*x*/, const Arrays& /*v*/,
                                        Widening /*widening*/) {
    return std::nullopt;
  }
  /// For the random numbers that each later forward pass draws.
  virtual void set_seed(uint32_t /*seed*/) {}
  /// Of the latest values.
  virtual bool is_differentiable(size_t /*output*/) const { return true; }
  /// Code that shows the situation with this name.
  virtual std::string snippet(std::string_view /*situation*/) const { return ""; }

  virtual std::string input_name(size_t index) const { return "input " + std::to_string(index); }
  virtual std::string output_name(size_t index) const { return "output " + std::to_string(index); }
};

struct Options {
  /// 1 for gradients alone, 2 for their gradients too.
  int order = 2;
  /// Whether the function may be called with wider types than it was given.
  bool widen = true;
  uint64_t seed = 0;
  /// What the function is known not to support. docs/reference/api.md lists the names.
  std::vector<std::string> allow = {};
  /// The share by which a result is meant to be approximate, beside its rounding.
  double rtol = 0;
};

/// A function is never unsupported.
using gradfuzz::Outcome;

struct Place {
  std::string tensor;
  Shape element;
};

struct Mismatch {
  /// 0 for a wrong value.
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
  /// The type in which the differences were taken, or the reference ran.
  DType dtype = DType::kF64;
  /// The highest order up to which all passed.
  int order = 0;
  /// The name of the situation that a failure needs, if it needs one.
  std::string situation;
};

/// Throws std::invalid_argument for options with no meaning, or an input that is not floating.
Report check(Function& function, const Arrays& inputs, const Options& options = {},
             Function* reference = nullptr);

}  // namespace gradfuzz::black_box
