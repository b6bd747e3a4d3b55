#pragma once

#include <cmath>
#include <functional>
#include <random>

#include "ops/scalar/precision.h"
#include "oracles/function/subject.h"

/// What the parts of the black-box oracle share.
namespace gradfuzz::black_box {

size_t size_of(const Parts& parts);
const Part& part_at(const Parts& parts, size_t element);
Place place_of(const Parts& parts, size_t element);
DType narrowest(const Parts& parts, DType start = DType::kF64);
/// Each part to its own type.
Vector rounded(const Vector& vector, const Parts& parts);

/// From this many elements on, calls are costly enough to be spared where a plainer message is all
/// that they would buy.
inline constexpr size_t kLarge = 1 << 14;

/// A function of vectors with a claimed gradient. For the first order it is the user's function.
/// For the second it is (x, u) -> gradient(x, u), so that one method judges both.
class Map {
 public:
  /// Each call is `base` with a kind and vectors.
  Map(Subject& subject, Request base, Parts inputs, Parts outputs);
  /// `y` is this map's value at the point that will be checked.
  Map differentiated(const Vector& y) const;

  /// Each is absent if the function raised or changed a shape, and `trouble` then says which.
  std::optional<Vector> values(const Vector& x);
  std::optional<Vector> gradient(const Vector& x, const Vector& u);
  std::optional<Vector> tangent(const Vector& x, const Vector& v);
  /// Also absent, with no trouble, if the framework has no such situation.
  std::optional<Answer> observe(Situation situation, std::vector<Vector> vectors);
  const std::string& trouble() const { return trouble_; }
  bool has_refused() const { return has_refused_; }

  int order() const { return order_; }
  const Parts& inputs() const { return inputs_; }
  const Parts& outputs() const { return outputs_; }
  /// Where a point of the second order has its cotangents.
  Span cotangents() const { return {size_of(outputs_), size_of(inputs_)}; }
  DType dtype() const { return narrowest(inputs_, narrowest(outputs_)); }

  /// A gradient such as 1 - y² carries the rounding of numbers of this size, however small it is.
  double hidden_size(const Vector& x) const;

 private:
  std::optional<Answer> attempt(const Request& request, size_t expected);
  std::optional<Vector> elements(Request::Kind kind, std::vector<Vector> vectors, size_t expected);

  Subject* subject_;
  Request base_;
  Parts inputs_;
  Parts outputs_;
  int order_ = 1;
  Vector first_sizes_;
  std::string trouble_;
  bool has_refused_ = false;
};

/// A map's values `y` at `x`, and the gradient `g` that it claims for the cotangent `u`.
struct Site {
  Vector x;
  Vector y;
  Vector u;
  Vector g;
  /// Outside it, `u` is zero.
  Span focus = u.all();
};

class Random {
 public:
  explicit Random(uint64_t seed) : bits_(seed) {}

  /// Of either sign, with a magnitude in [0.5, 1).
  double weight() { return local_arithmetic().weights(1, seed()).at(0); }
  Vector weights(const Vector& like) { return like.arithmetic().weights(like.size(), seed()); }
  /// Weights that every type holds exactly, and zero where `y` is not finite or has no derivative.
  Vector cotangent(const Vector& y, const Parts& parts);
  /// A direction in proportion to each element, but to no less than `least`, or to 1 for a zero.
  Vector steps(const Vector& x, double least);
  /// Each element moved by about `radius` of itself, or of 1 for a zero.
  Vector near(const Vector& x, const Parts& parts, double radius);
  uint32_t seed() { return static_cast<uint32_t>(bits_()); }

 private:
  std::mt19937_64 bits_;
};

/// With zeros in the parts that have no derivative.
Vector where_differentiable(Vector vector, const Parts& parts);

/// A wrong element of a map's gradient, at the point `x` and for the cotangent `u`.
struct Evidence {
  Vector x;
  Vector u;
  /// Several, if the error shows only along a direction that moves them all.
  Span elements;
  double actual = 0;
  double expected = 0;
  /// Where `expected` comes from, and what else is known, as whole sentences.
  std::string grounds;
};

/// `weights` with only the element of `span` left that halving by the higher score leads to.
Vector isolate(Vector weights, Span span, const std::function<double(const Vector&)>& score);
/// The same vector, with ones for all that is not zero in `span`.
Vector with_ones(const Vector& weights, Span span);

/// What became of one tensor.
struct Tally {
  int64_t compared = 0;
  int64_t kinks = 0;
  int64_t unresolved = 0;
  double resolution = 0;
  std::optional<Evidence> wrong;
  /// A disagreement that could be neither confirmed nor put down to rounding.
  std::optional<Evidence> doubtful;
};

/// What is of no account to the user.
struct Lenience {
  /// The user's type. An error far below its precision is none.
  DType given = DType::kF64;
  double rtol = 0;

  /// As a share of a derivative. It leaves room for a constant or a series that is only as long as
  /// float32 needs.
  double share() const {
    return rtol + (given == DType::kF64 ? 2.5e-7 : std::max(3e-5, 2 * epsilon_of(given)));
  }
};

}  // namespace gradfuzz::black_box
