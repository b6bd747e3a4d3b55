#include <algorithm>
#include <numeric>

#include "ops/table/families/sliding.h"

namespace gradfuzz {
namespace {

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

Axes normalized_axes(const Call& c) {
  const Shape& shape = c.integers("normalized_shape");
  const Tensor& x = c[0];
  if (shape.empty() || element_count(shape) == 0 || std::ssize(shape) > x.rank() ||
      !std::equal(shape.rbegin(), shape.rend(), x.shape.rbegin())) {
    reject("normalized_shape {} must be a non-empty end of {}", to_text(shape), to_text(x.shape));
  }
  Axes axes(shape.size());
  std::iota(axes.begin(), axes.end(), x.rank() - std::ssize(shape));
  return axes;
}

Tensor layer_norm(const Call& c) {
  const Shape& shape = c.integers("normalized_shape");
  const Axes axes = normalized_axes(c);
  return affine(standardized(c[0], axes, epsilon(c)), c, shape, shape);
}

Scalar sum_of_squares(Scalars terms) {
  std::vector<Scalar> squares;
  for (const Scalar& term : terms) squares.push_back(term * term);
  return sum(squares);
}

Tensor rms_norm(const Call& c) {
  const double eps = epsilon(c);
  Tensor x = map_lanes(c[0], normalized_axes(c), [eps](std::span<Scalar> lane) {
    const Scalar scale =
        reciprocal(sqrt(sum_of_squares(lane) / static_cast<double>(lane.size()) + eps));
    for (Scalar& element : lane) element = element * scale;
  });
  if (!c.has(1)) return x;
  expect_shape(c[1], "weight", c.integers("normalized_shape"));
  return map(std::multiplies(), x, c[1]);
}

/// Draws the weight, and then the bias if there is one.
void draw_trailing_norm(Draw& d, bool has_bias) {
  const Shape shape = d.operand(kHasElements);
  const Shape end(shape.end() - (d.chance(0.7) ? 1 : d.integer(1, std::ssize(shape))), shape.end());
  d.set("normalized_shape", end);
  d.optional_operand(end);
  if (has_bias) d.optional_operand(end);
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

Tensor normalized_in_groups(const Call& c, int64_t groups) {
  const Tensor& x = c[0];
  if (x.size() == 0) reject("the input must not be empty");
  if (x.shape[1] % groups != 0) reject("{} channels do not make {} groups", x.shape[1], groups);
  if (x.size() == groups) reject("a lone sample needs more than one value per group");
  const Tensor rows = reshaped(x, {x.shape[0] * groups, x.size() / (x.shape[0] * groups)});
  Shape aligned(x.rank() - 1, 1);
  aligned[0] = x.shape[1];
  return affine(reshaped(standardized(rows, {1}, epsilon(c)), x.shape), c, {x.shape[1]}, aligned);
}

Tensor group_norm(const Call& c) {
  expect_rank(c[0], "input", 2, 5);
  return normalized_in_groups(c, c.at_least("num_groups", 1));
}

Tensor instance_norm(const Call& c) {
  expect_rank(c[0], "input", 3, 5);
  if (c[0].size() == c[0].shape[0] * c[0].shape[1]) reject("a channel needs more than one value");
  return normalized_in_groups(c, c[0].shape[1]);
}

/// An input with more than one value in a channel, then the weight and bias. Returns the channels.
int64_t draw_channel_norm(Draw& d) {
  Shape shape = draw_batch_shape(d, d.integer(1, 3), 32);
  shape[0] = std::max<int64_t>(shape[0], 1);
  if (element_count(spatial(shape)) == 1) shape.back() = 2;
  d.shaped_operand(shape, Domain::kAny);
  d.optional_operand({shape[1]});
  d.optional_operand({shape[1]});
  draw_epsilon(d);
  return shape[1];
}

void draw_group_norm(Draw& d) {
  int64_t channels = 0;
  if (d.chance(0.6)) {
    channels = draw_channel_norm(d);
  } else {
    channels = d.operand({.min_rank = 2, .non_empty = true})[1];
    d.optional_operand({channels});
    d.optional_operand({channels});
    draw_epsilon(d);
  }
  int64_t groups = d.integer(1, channels);
  while (channels % groups != 0) --groups;
  d.set("num_groups", groups);
}

Shape only_along(const Shape& shape, int64_t axis) {
  Shape kept(shape.size(), 1);
  kept[axis] = shape[axis];
  return kept;
}

Tensor weight_norm(const Call& c) {
  const Tensor& v = c[0];
  if (v.size() == 0) reject("v must not be empty");
  const int64_t axis = wrap_axis(c.at_least("dim", 0), v.rank());
  expect_shape(c[1], "g", only_along(v.shape, axis));
  const int64_t inner = row_major_strides(v.shape)[axis];
  const Tensor split = reshaped(v, {v.size() / inner / v.shape[axis], v.shape[axis], inner});
  const Tensor norms =
      reduce(split, {0, 2}, false, [](Scalars x) { return sqrt(sum_of_squares(x)); });
  return map(std::multiplies(), v, map(std::divides(), c[1], reshaped(norms, c[1].shape)));
}

void draw_weight_norm(Draw& d) {
  const Shape shape = d.operand({.min_rank = d.chance(0.9) ? 2 : 1, .non_empty = true});
  const int64_t axis = d.integer(0, std::ssize(shape) - 1);
  d.shaped_operand(only_along(shape, axis), Domain::kAny);
  d.set("dim", axis);
}

Tensor local_response_norm(const Call& c) {
  expect_rank(c[0], "input", 3, 5);
  if (c[0].size() == 0) reject("the input must not be empty");
  const int64_t size = c.at_least("size", 1);
  if (!(c.real("alpha") >= 0 && c.real("k") > 0)) reject("alpha must be at least 0, and k above 0");
  return map_lanes(c[0], {1}, [&](std::span<Scalar> lane) {
    const std::vector<Scalar> channels(lane.begin(), lane.end());
    for (int64_t i = 0; i < std::ssize(lane); ++i) {
      const int64_t first = std::max<int64_t>(i - size / 2, 0);
      const int64_t end = std::min<int64_t>(i + (size + 1) / 2, std::ssize(lane));
      const Scalar energy =
          sum_of_squares(Scalars(channels).subspan(first, end - first)) / static_cast<double>(size);
      lane[i] = lane[i] / pow(energy * c.real("alpha") + c.real("k"), c.real("beta"));
    }
  });
}

void draw_local_response_norm(Draw& d) {
  d.operand({.min_rank = d.one_of<int64_t>({3, 3, 4, 4, 5}), .non_empty = true});
  d.set("size", d.integer(1, 5));
  d.set("alpha", d.one_of({1.0, 0.5, 2.0, 0x1p-13}));
  d.set("beta", d.one_of({0.75, 0.75, 0.5, 1.0, 2.0}));
  d.set("k", d.one_of({1.0, 1.0, 2.0, 0.25}));
}

}  // namespace

std::vector<Op> normalization_ops() {
  const OperandSpec weight{"weight", Role::kReal, true};
  const OperandSpec bias{"bias", Role::kReal, true};
  return {
      {.name = "layer_norm",
       .operands = {{"input"}, weight, bias},
       .attributes = {integers("normalized_shape"), real("eps", 1)},
       .draw = [](Draw& d) { draw_trailing_norm(d, true); },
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
      {.name = "group_norm",
       .operands = {{"input"}, weight, bias},
       .attributes = {integer("num_groups", 1), real("eps", 1)},
       .draw = draw_group_norm,
       .forward = group_norm},
      {.name = "instance_norm",
       .operands = {{"input"}, weight, bias},
       .attributes = {real("eps", 1)},
       .draw = draw_channel_norm,
       .forward = instance_norm},
      {.name = "rms_norm",
       .operands = {{"input"}, weight},
       .attributes = {integers("normalized_shape"), real("eps", 1)},
       .draw = [](Draw& d) { draw_trailing_norm(d, false); },
       .forward = rms_norm},
      {.name = "weight_norm",
       .operands = {{"v"}, {"g"}},
       .attributes = {integer("dim")},
       .draw = draw_weight_norm,
       .forward = weight_norm},
      {.name = "local_response_norm",
       .attributes = {integer("size", 1), real("alpha", 1), real("beta", 0.75), real("k", 1)},
       .draw = draw_local_response_norm,
       .forward = local_response_norm},
  };
}

}  // namespace gradfuzz
