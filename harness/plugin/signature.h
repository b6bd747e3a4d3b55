#pragma once

#include <string>
#include <vector>

#include "ops/format/json.h"
#include "ops/table/draw.h"

namespace gradfuzz::plugin {

/// The stencil of an op that is not elementwise grows with the square of this.
inline constexpr int64_t kMostElements = 24;

/// An open interval, with or without zero.
struct Interval {
  const char* name;
  Domain domain;
  double low;
  double high;

  /// How far a value is from the edge. Not positive outside.
  double clearance(double value) const;
};

struct Pattern {
  /// It begins with `...`, which is the same axes in every operand.
  bool batched = false;
  /// Each is a size, or a name for one.
  std::vector<std::string> axes;
  Interval interval;

  std::string text() const;
};

/// What `@gradfuzz.op` states of an op.
struct Signature {
  std::string name;
  std::vector<Pattern> operands;
  bool elementwise = false;

  static Signature read(const Json& json);

  /// Throws InvalidCase unless the op takes operands of these shapes and values.
  void check(const std::vector<Array>& given) const;
  void draw(Draw& draw) const;
  /// Ordinary operands, with this size for each named axis and this shape for `...`.
  std::vector<Array> example(int64_t size, const Shape& batch) const;
};

}  // namespace gradfuzz::plugin
