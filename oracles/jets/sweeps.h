#pragma once

#include <vector>

#include "ops/ir/case.h"

namespace gradfuzz {

/// A tensor of numbers, named by `direction`, placed at a value of the program.
struct Placed {
  ValueId at;
  ValueId direction;
};
using Field = std::vector<Placed>;

/// One derivative of the program alone. Every query, however nested or accumulated, is a sum of
/// these, so that no oracle needs to know what a query is.
struct Sweep {
  /// Adds the derivative at `at` to the query's `result`.
  struct Read {
    ValueId result;
    ValueId at;
  };

  /// In reverse, `direction` weights outputs and the reads are at inputs and intermediates.
  /// Forward, it is the other way round.
  bool reverse = true;
  Field direction;
  /// All of that is differentiated once more in each of these directions of the inputs.
  std::vector<Field> along;
  std::vector<Read> reads;
};

std::vector<Sweep> sweeps_of(const Case& c, size_t query);

}  // namespace gradfuzz
