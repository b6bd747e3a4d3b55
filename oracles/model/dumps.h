#pragma once

#include <string>
#include <vector>

#include "ops/format/arrays/array_files.h"
#include "oracles/verdict/verdict.h"

/// Compares the activations and gradients that two implementations of one model saved.
namespace gradfuzz {

struct TensorComparison {
  /// Those from kDiffers on are failures.
  enum class Result : uint8_t {
    kEqual,
    kRounding,
    kNoise,
    kDiffers,
    kTransposed,
    kShape,
    kNotFinite
  };

  std::string name;
  Result result = Result::kEqual;
  DType first_type = DType::kF64;
  DType second_type = DType::kF64;
  /// The root mean square of the difference, with each element's as a share of its neighbours.
  double error = 0;
  double bound = 0;
  std::vector<std::string> notes;

  bool fails() const { return result >= Result::kDiffers; }
};

std::string_view name_of(TensorComparison::Result result);

struct DumpComparison {
  /// A defect has the name of the first tensor that fails as its message.
  Verdict verdict;
  /// In the order of the first dump, which must be that of computing.
  std::vector<TensorComparison> tensors;
  std::vector<std::string> only_in_first;
  std::vector<std::string> only_in_second;
};

/// A tensor whose name matches a glob of `transposed` is meant to have its axes in another order.
DumpComparison compare_arrays(const NamedArrays& first, const NamedArrays& second,
                              const std::vector<std::string>& transposed);

}  // namespace gradfuzz
