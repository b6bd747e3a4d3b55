#pragma once

#include <functional>
#include <vector>

#include "ops/table/op.h"

/// The first and second derivatives of an op that has no definition, from samples of its values.
/// Throughout, the elements of all operands are numbered in one row.
namespace gradfuzz::sampled {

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

struct SampledOp {
  bool elementwise = false;
  /// How far a value of the operand at this position is from the edge of its domain.
  std::function<double(size_t, double)> clearance;
  /// The size of the terms that its formula may hold and its result does not show.
  double unit = 1;
};
double unit_for(const std::vector<double>& ordinary_results);

/// Whether two samples are further apart than rounding explains.
bool differ(double a, double b);

/// For each element of an elementwise op's result, the element of each operand that it comes from.
std::vector<std::vector<size_t>> sources_of(const std::vector<Array>& operands,
                                            const Shape& result);

Expansion expand(const SampledOp& op, const std::vector<Array>& operands, const Evaluate& evaluate);
/// The op's result, with the sampled derivatives in the call's operands.
Tensor on_tape(const Expansion& expansion, const Call& call);

}  // namespace gradfuzz::sampled
