#pragma once

#include <functional>
#include <vector>

#include "ops/table/op.h"

/// The first and second derivatives of an op that has no definition, from samples of its values.
/// Throughout, the elements of all real operands are numbered in one row, and so are those of all
/// results.
namespace gradfuzz::sampled {

/// An op's results at several points, one after another.
struct Samples {
  std::vector<Shape> shapes;
  std::vector<double> values;

  /// How many values each point has.
  size_t stride() const;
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
  /// The longest step of a stencil that did, as a share of each element's scale.
  double smooth_step = 0;
};

struct Expansion {
  std::vector<Shape> shapes;
  std::vector<Quadratic> results;
  /// How far each element can move inside the stencils that gave the derivatives.
  std::vector<double> reach;
  std::vector<double> scales;
  /// As in SampledOp.
  double unit = 1;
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

/// For each element of an elementwise op's results, the element of each operand that it comes from.
std::vector<std::vector<size_t>> sources_of(const std::vector<Array>& operands,
                                            const std::vector<Shape>& results);

Expansion expand(const SampledOp& op, const std::vector<Array>& operands, const Evaluate& evaluate);
/// The op's results, with the sampled derivatives in its real operands. In a narrow type they have
/// the rounding of an honest kernel of that type.
Results on_tape(const Expansion& expansion, std::span<const Tensor* const> operands);
/// The results at one point, with no derivative.
Results as_constants(const Samples& samples);

}  // namespace gradfuzz::sampled
