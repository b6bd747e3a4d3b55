#pragma once

#include <cmath>
#include <functional>
#include <random>

#include "ops/scalar/precision.h"
#include "oracles/black_box.h"

/// What the parts of the black-box oracle share.
namespace gradfuzz::black_box {

/// The elements of several tensors, end to end.
using Vector = std::vector<double>;

struct Span {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  Span lower() const { return {begin, begin + size() / 2}; }
  Span upper() const { return {begin + size() / 2, end}; }
};

struct Part {
  std::string name;
  DType dtype;
  Shape shape;
  Span span;
};
using Parts = std::vector<Part>;

Parts parts_of(const Arrays& arrays, const std::function<std::string(size_t)>& name);
size_t size_of(const Parts& parts);
const Part& part_at(const Parts& parts, size_t element);
Place place_of(const Parts& parts, size_t element);

DType narrowest(const Parts& parts, DType start = DType::kF64);
/// The largest finite magnitude.
inline double largest(const Vector& vector, Span span) {
  return largest_magnitude(std::span(vector).subspan(span.begin, span.size()));
}
inline double largest(const Vector& vector) { return largest_magnitude(vector); }

/// A root of a sum of squares of finite terms, which neither overflows nor underflows.
class Norm {
 public:
  void add(double term) {
    if (std::isfinite(term)) squares_ += static_cast<long double>(term) * term;
  }
  double value() const { return static_cast<double>(std::sqrt(squares_)); }

 private:
  long double squares_ = 0;
};

/// A function of vectors with a claimed gradient. For the first order it is the user's function.
/// For the second it is (x, u) -> gradient(x, u), so that one method judges both.
class Map {
 public:
  Map(Function& function, Widening widening, Parts inputs, Parts outputs);
  /// `y` is this map's value at the point that will be checked.
  Map differentiated(Vector y) const;

  /// Both are absent if the function raised or changed a shape, and `trouble` then says which.
  std::optional<Vector> values(const Vector& x);
  std::optional<Vector> gradient(const Vector& x, const Vector& u);
  const std::string& trouble() const { return trouble_; }

  int order() const { return order_; }
  const Parts& inputs() const { return inputs_; }
  const Parts& outputs() const { return outputs_; }
  /// Where a point of the second order has its cotangents.
  Span cotangents() const { return {size_of(outputs_), size_of(inputs_)}; }
  DType dtype() const { return narrowest(inputs_, narrowest(outputs_)); }

  /// A gradient such as 1 - y² carries the rounding of numbers of this size, however small it is.
  double hidden_size(const Vector& x) const;

 private:
  std::optional<Vector> attempt(const Parts& expected, const std::function<Arrays()>& call);

  Function* function_;
  Widening widening_;
  Parts inputs_;
  Parts outputs_;
  int order_ = 1;
  Vector first_values_;
  std::string trouble_;
};

class Random {
 public:
  explicit Random(uint64_t seed) : bits_(seed) {}

  /// Of either sign, with a magnitude in [0.5, 1).
  double weight();
  /// Weights that every type holds exactly, and zero where `y` is not finite.
  Vector cotangent(const Vector& y);
  /// Each element moved by about `radius` times the larger of itself and `least`, or of 1 for a
  /// zero.
  Vector near(const Vector& x, const Parts& parts, double radius, double least = 0);

 private:
  std::mt19937_64 bits_;
};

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
Vector with_ones(Vector weights, Span span);

struct Tally {
  int64_t compared = 0;
  int64_t kinks = 0;
  int64_t unresolved = 0;
  double resolution = 0;
  std::optional<Evidence> wrong;
  /// A disagreement that could be neither confirmed nor put down to rounding.
  std::optional<Evidence> doubtful;
};

/// Holds the map's gradient to differences of its values, with a tally for each input, up to the
/// first that is wrong. `given` is the user's type, and an error far below its precision is none.
std::vector<Tally> judge_by_differences(Map& map, const Vector& x, DType given, Random& random);

/// Holds a map's gradient to that of the same map in a wider type.
Tally judge_by_wider(Map& narrow, Map& wide, const Vector& x, Random& random);

}  // namespace gradfuzz::black_box
