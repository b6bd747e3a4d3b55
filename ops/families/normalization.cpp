#include <numeric>

#include "ops/families/families.h"

namespace gradfuzz {
namespace {

using X = const Scalar&;

double epsilon(const Call& c) {
  if (!(c.real("eps") > 0)) reject("eps must be positive");
  return c.real("eps");
}

void draw_epsilon(Draw& d) { d.set("eps", d.one_of({1.0, 0.25, 0x1p-10, 0x1p-17})); }

Tensor standardized(const Tensor& x, const Axes& axes, double eps) {
  return map_lanes(x, axes, [eps](std::span<Scalar> lane) {
    const Scalar center = mean(lane);
    std::vector<Scalar> squares;
    for (Scalar& element : lane) {
      element = element - center;
      squares.push_back(element * element);
    }
    const Scalar scale = reciprocal(sqrt(mean(squares) + eps));
    for (Scalar& element : lane) element = element * scale;
  });
}

/// Applies the optional weight and bias, which are the last two operands.
Tensor affine(Tensor x, const Call& c, const Shape& shape, const Shape& aligned) {
  const size_t weight = c.count() - 2;
  const size_t bias = c.count() - 1;
  if (c.has(weight)) {
    expect_shape(c[weight], "weight", shape);
    x = map(std::multiplies(), x, reshaped(c[weight], aligned));
  }
  if (c.has(bias)) {
    expect_shape(c[bias], "bias", shape);
    x = map(std::plus(), x, reshaped(c[bias], aligned));
  }
  return x;
}

Tensor layer_norm(const Call& c) {
  const Shape& shape = c.integers("normalized_shape");
  const Tensor& x = c[0];
  if (shape.empty() || element_count(shape) == 0 || std::ssize(shape) > x.rank() ||
      !std::equal(shape.rbegin(), shape.rend(), x.shape.rbegin())) {
    reject("normalized_shape {} must be a non-empty end of {}", to_text(shape), to_text(x.shape));
  }
  Axes axes(shape.size());
  std::iota(axes.begin(), axes.end(), x.rank() - std::ssize(shape));
  return affine(standardized(x, axes, epsilon(c)), c, shape, shape);
}

void draw_layer_norm(Draw& d) {
  const Shape shape = d.operand({.min_rank = 1, .non_empty = true});
  const Shape end(shape.end() - (d.chance(0.7) ? 1 : d.integer(1, std::ssize(shape))), shape.end());
  d.set("normalized_shape", end);
  d.optional_operand(end);
  d.optional_operand(end);
  draw_epsilon(d);
}

/// With running statistics this is inference; without them, training on the batch's own.
Tensor batch_norm(const Call& c) {
  const Tensor& x = c[0];
  expect_rank(x, "input", 2, 5);
  if (x.size() == 0) reject("the input must not be empty");
  if (c.has(1) != c.has(2)) reject("running_mean and running_var come together");
  const Shape channels{x.shape[1]};
  Shape aligned(x.rank() - 1, 1);
  aligned[0] = x.shape[1];
  const double eps = epsilon(c);
  if (!c.has(1)) {
    if (x.size() == x.shape[1]) reject("training needs more than one value per channel");
    Axes axes{0};
    for (int64_t axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
    return affine(standardized(x, axes, eps), c, channels, aligned);
  }
  expect_shape(c[1], "running_mean", channels);
  expect_shape(c[2], "running_var", channels);
  const auto standardize = [eps](X v, X center, X spread) {
    return (v - center) / sqrt(spread + eps);
  };
  return affine(map(standardize, x, reshaped(c[1], aligned), reshaped(c[2], aligned)), c, channels,
                aligned);
}

void draw_batch_norm(Draw& d) {
  const Shape shape = d.operand({.min_rank = 2, .non_empty = true});
  const Shape channels{shape[1]};
  if (element_count(shape) == shape[1] || d.chance(0.35)) {
    d.constant(channels, Domain::kAny);
    d.constant(channels, Domain::kPositive);
  } else {
    d.absent();
    d.absent();
  }
  d.optional_operand(channels);
  d.optional_operand(channels);
  draw_epsilon(d);
}

}  // namespace

std::vector<Op> normalization_ops() {
  const OperandSpec weight{"weight", Role::kReal, true};
  const OperandSpec bias{"bias", Role::kReal, true};
  return {
      {.name = "layer_norm",
       .operands = {{"input"}, weight, bias},
       .attributes = {integers("normalized_shape"), real("eps", 1)},
       .draw = draw_layer_norm,
       .forward = layer_norm},
      {.name = "batch_norm",
       .operands = {{"input"},
                    {"running_mean", Role::kConstant, true},
                    {"running_var", Role::kConstant, true},
                    weight,
                    bias},
       .attributes = {real("eps", 1)},
       .draw = draw_batch_norm,
       .forward = batch_norm},
  };
}

}  // namespace gradfuzz
