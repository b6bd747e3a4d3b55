#pragma once

#include "oracles/black_box.h"
#include "oracles/function/vector.h"

/// The function under test, as the oracle calls it.
namespace gradfuzz::black_box {

/// One tensor among the elements of a vector.
struct Part {
  std::string name;
  /// Of the real and the imaginary part, if it is complex.
  DType dtype = DType::kF64;
  /// A complex tensor has one more axis, of length 2.
  Shape shape;
  bool is_complex = false;
  /// False for an output that is marked as having no derivative.
  bool is_differentiable = true;
  /// A module's parameter that the user did not name, and that the call need not use.
  bool is_implied = false;
  Span span;
};
using Parts = std::vector<Part>;

/// Lays the part out after the others.
void append(Parts& parts, Part part);

struct Request {
  /// As the methods of `Function` with these names.
  enum class Kind : uint8_t { kValues, kGradient, kSecond, kTangent };

  Kind kind = Kind::kValues;
  bool of_reference = false;
  Widening widening;
  /// For the random numbers that the function draws.
  uint32_t seed = 0;
  Situation situation;
  /// `x`, and then `u` and `w` as far as the kind and the situation have them.
  std::vector<Vector> vectors;
};

struct Answer {
  Vector elements;
  /// These two come with values.
  Parts outputs;
  bool is_random = false;
  std::vector<Write> writes;
};

class Subject {
 public:
  virtual ~Subject() = default;

  virtual bool has_reference() const = 0;
  /// Absent if the framework has no such situation. Throws Raised.
  virtual std::optional<Answer> answer(const Request& request) = 0;
  /// Code that puts the function in the situation with this name, if there is any to show.
  virtual std::string snippet(std::string_view situation) = 0;
};

/// Throws std::invalid_argument for options that have no meaning.
Report check(Subject& subject, const Parts& inputs, const Vector& x, const Options& options);

}  // namespace gradfuzz::black_box
