#pragma once

#include <initializer_list>
#include <string_view>

#include "ops/ir/array.h"
#include "ops/ir/attribute.h"

namespace gradfuzz {

/// Where an op is smooth in an operand.
enum class Domain : uint8_t {
  kAny,
  kLogits,  // any value, and minus infinity as a mask
  kNonZero,
  kPositive,
  kAboveMinusOne,
  kAboveOne,
  kUnit,         // between -1 and 1
  kProbability,  // between 0 and 1
  kWhole,        // 0, 1, 2 and so on
  kSign,         // 1 or -1
};

/// What an op asks of an operand whose shape is free.
struct Want {
  int64_t min_rank = 0;
  int64_t max_rank = 5;
  bool non_empty = false;
  Domain domain = Domain::kAny;
};

/// How an op asks the generator for valid operands and attributes. Each operand call supplies
/// the next operand, from the program so far where it can.
class Draw {
 public:
  virtual ~Draw() = default;

  /// From `low` to `high`, both included.
  virtual int64_t integer(int64_t low, int64_t high) = 0;
  virtual bool chance(double probability) = 0;
  /// The length of a new axis, at least 1.
  virtual int64_t size() = 0;

  virtual Shape operand(const Want& want) = 0;
  virtual void shaped_operand(const Shape& shape, Domain domain) = 0;
  /// An operand that broadcasts with `shape`, or only to it. Returns the common shape.
  virtual Shape broadcast_operand(const Shape& shape, Domain domain, bool may_grow) = 0;
  /// A symmetric positive definite matrix, built inside the program.
  virtual void definite_operand() = 0;
  /// Matrices that equal their own adjoints, built inside the program.
  virtual void hermitian_operand(const Shape& /*batch*/, int64_t /*size*/) { definite_operand(); }
  /// A triangular matrix with a diagonal well above zero, built inside the program.
  virtual void triangular_operand(int64_t size, bool upper) = 0;
  /// A Boolean operand that broadcasts to `shape`.
  virtual void mask(const Shape& shape) = 0;
  /// A Boolean operand of any shape.
  virtual Shape any_mask() = 0;
  /// A 0-d index below `bound`: a loop's index where one fits.
  virtual void index(int64_t bound) = 0;
  /// An index tensor with these elements.
  virtual void indices(const Shape& shape, const Ints& elements) = 0;
  /// A real operand that is not differentiated.
  virtual void constant(const Shape& shape, Domain domain) = 0;
  virtual void absent() = 0;
  virtual void set(std::string_view attribute, Attribute value) = 0;

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }
  void optional_operand(const Shape& shape);
  /// Sets an attribute to an axis of `shape`, sometimes counted from the end, and returns it
  /// counted from the front.
  int64_t axis(std::string_view attribute, const Shape& shape);
  int64_t maybe_from_end(int64_t axis, int64_t rank);
  /// `count` different axes in random order, each sometimes counted from the end.
  Ints axes(int64_t count, int64_t rank);
  /// `count` different numbers below `bound`, in random order.
  Ints distinct(int64_t count, int64_t bound);
  /// `count` numbers below `bound`.
  Ints repeating(int64_t count, int64_t bound);
  /// A coefficient that float32 holds exactly, as some engines keep attributes in C floats.
  double coefficient();
};

}  // namespace gradfuzz
