#pragma once

#include <compare>
#include <cstdint>

#include "ops/ir/case.h"

namespace gradfuzz {

/// A strict order on cases, most important count first. Each step of a reduction goes down it,
/// so reduction ends.
struct Complexity {
  explicit Complexity(const Case& c);
  auto operator<=>(const Complexity&) const = default;
  /// Whatever shapes and types its directions get.
  bool is_surely_above(const Complexity& other) const;

  int64_t narrowness = 0;
  bool is_large = false;
  int64_t control = 0;
  int64_t statements = 0;
  /// It follows `statements`, so that a complex input can stand for the op that made the value.
  bool has_complex_type = false;
  int64_t writes = 0;
  int64_t mode = 0;
  int64_t queries = 0;
  int64_t ops = 0;
  int64_t query_parts = 0;
  int64_t operands = 0;
  int64_t reuses = 0;
  int64_t empty_tensors = 0;
  int64_t elements = 0;
  int64_t axes = 0;
  int64_t attributes = 0;
  int64_t options = 0;
  int64_t special_values = 0;
  int64_t digits = 0;
};

/// Ordinary values come first, so a special one stays in a case only if the failure needs it.
enum class ValueClass : uint8_t { kOrdinary, kZero, kTiny, kHuge, kNonFinite };
ValueClass class_of(double value);

}  // namespace gradfuzz
