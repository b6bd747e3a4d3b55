#pragma once

#include <functional>
#include <vector>

#include "harness/plugin/signature.h"
#include "ops/ball.h"

/// The first and second derivatives of an op that has no definition, from samples of its values.
/// Throughout, the elements of all operands are numbered in one row.
namespace gradfuzz::plugin {

/// An op's results at several points, one after another.
struct Samples {
  Shape shape;
  std::vector<double> values;
};

/// Takes the points, one after another.
using Evaluate = std::function<Samples(std::vector<double>)>;

/// One element of a result, as `value + sum d[i] * (slopes[i] + sum curvatures[i, j] * d[j])`,
/// where `d[i]` is how far `elements[i]` has moved and `j` goes from 0 to `i`.
struct Quadratic {
  std::vector<size_t> elements;
  Ball value;
  std::vector<Ball> slopes;
  std::vector<Ball> curvatures;
  /// No stencil converged if this is false, as on a kink, and only the value means anything.
  bool is_smooth = false;
};

struct Expansion {
  Shape shape;
  std::vector<Quadratic> results;
  /// How far each element can move inside what was seen to be smooth.
  std::vector<double> reach;
};

std::vector<double> flattened(const std::vector<Array>& operands);

/// For each element of an elementwise op's result, the element of each operand that it comes from.
std::vector<std::vector<size_t>> sources_of(const std::vector<Array>& operands,
                                            const Shape& result);

Expansion expand(const Signature& signature, const std::vector<Array>& operands,
                 const Evaluate& evaluate);

}  // namespace gradfuzz::plugin
