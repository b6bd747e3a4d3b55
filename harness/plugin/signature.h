#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/format/json.h"
#include "ops/table/draw.h"
#include "ops/table/plugin_ops.h"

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
  Role role = Role::kReal;
  /// Of a real operand.
  Interval interval{};
  /// Of an index: the size or name that it is below, and a value that it may have besides.
  std::string bound;
  std::optional<int64_t> ignored;

  /// In which it is sampled.
  DType dtype() const;
  std::string text() const;
};

struct DeclaredAttribute {
  std::string name;
  std::vector<Attribute> values;
};

/// Of one call. Those of a hollow one have no data.
struct Arguments {
  std::vector<Array> operands;
  /// For each attribute, the position of its value in the declaration.
  Ints choices;

  std::vector<Array> reals() const;
  /// The indices and masks.
  std::vector<Array> others() const;
};

/// What `@gradfuzz.op` states of an op.
struct Signature {
  std::string name;
  std::vector<Pattern> operands;
  std::vector<DeclaredAttribute> attributes;
  bool elementwise = false;
  PluginOp known;

  static Signature read(const Json& json);

  std::vector<OperandSpec> operand_specs() const;
  std::vector<AttributeSpec> attribute_specs() const;

  /// Throws InvalidCase unless the op takes these shapes, values and attributes.
  Arguments arguments_of(const Call& call) const;
  bool can_be_sampled(const Arguments& arguments) const;
  void draw(Draw& draw) const;
  /// Ordinary ones, with this size for each named axis and this shape for `...`.
  Arguments example(int64_t size, const Shape& batch) const;
};

}  // namespace gradfuzz::plugin
