#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "ops/ir/case.h"

namespace gradfuzz {

/// Writes a straight-line case in a few lines.
class Sketch {
 public:
  using Attributes = std::vector<std::pair<std::string_view, Attribute>>;

  ValueId input(Shape shape, std::vector<double> data, DType dtype = DType::kF64);
  ValueId constant(Shape shape, std::vector<double> data, DType dtype = DType::kF64);
  ValueId call(std::string_view op, ValueIds operands, const Attributes& attributes = {});
  void write(std::string_view op, ValueIds operands, const Attributes& attributes = {});

  /// The case with these outputs, and the standard queries of the mode with directions of ones.
  Case asking(Mode mode, ValueIds outputs) const;

  Case program;
};

/// The exact value of each element of the last query's first result.
std::vector<double> exact_result(const Case& c);

/// The message with which a case is rejected, or nothing if it is valid.
std::string rejection(const Case& c);

}  // namespace gradfuzz
