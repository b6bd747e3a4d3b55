#include <algorithm>
#include <numeric>

#include "ops/table/families/composing.h"
#include "ops/table/families/matrices.h"

namespace gradfuzz {
namespace {

using namespace matrices;
constexpr Domain kAny = Domain::kAny;

/// The op `first`, and beside it the op `second` over the same axes.
Op both(const char* name, const std::vector<Op>& family, const char* first, const char* second) {
  Op op = variant(name, family, first);
  op.real_results &= 1;
  op.forward = [forward = op.forward, second](C c) {
    Results results = forward(c);
    results.tensors.push_back(
        result_of(second, {c[0]}, {{"dim", c.integers("dim")}, {"keepdim", c.flag("keepdim")}}));
    return results;
  };
  return op;
}

Op aminmax(const std::vector<Op>& ordering) {
  Op op = variant("aminmax", ordering, "min");
  op.forward = [forward = op.forward](C c) {
    Results results = forward(c);
    results.tensors.push_back(reduce(c[0], {c.axis("dim")}, c.flag("keepdim"), maximum));
    return results;
  };
  return op;
}

/// Where no two elements are equal, that is the least.
Op mode(const std::vector<Op>& ordering) {
  Op op = variant("mode", ordering, "min");
  op.forward = [forward = op.forward](C c) {
    map_lanes(c[0], {c.axis("dim")}, [](Lane lane) {
      if (!std::ranges::all_of(lane, [](X x) { return std::isfinite(x.value()); }))
        reject("the input must be finite");
      std::ranges::sort(lane, {}, &Scalar::value);
      for (size_t i = 1; i < lane.size(); ++i) {
        if (compare(lane[i - 1], lane[i]) == 0) ++Tape::current().hazards().jumps;
      }
    });
    return forward(c);
  };
  return op;
}

/// Of the rows, whose columns are observations.
Tensor covariance(const Tensor& x, int64_t correction) {
  expect_rank(x, "input", 2, 2);
  if (x.shape[0] < 2 || x.shape[1] < 2) reject("it needs two variables and two observations");
  if (correction > 1) reject("correction must be 0 or 1");
  const Tensor centered = map(std::minus(), x, reduce(x, {1}, true, mean));
  return map([&](X v) { return v / static_cast<double>(x.shape[1] - correction); },
             matmul(centered, adjoint(centered)));
}

Tensor corrcoef(C c) {
  const Tensor moments = covariance(c[0], 1);
  const int64_t n = moments.shape[0];
  const Tensor deviations =
      map([](X v) { return sqrt(real_part(v)); }, strided(moments, {n}, {n + 1}));
  const Tensor result = map([](X v, X a, X b) { return v / a / b; }, moments, deviations,
                            reshaped(deviations, {n, 1}));
  // Engines clamp it, which beside the diagonal would be a kink.
  for (int64_t at = 0; at < std::ssize(result.data); ++at) {
    if (at % (n + 1) != 0) compare(squared_magnitude(result.data[at]), 1.0);
  }
  return result;
}

void draw_observations(Draw& d) { d.shaped_operand({d.integer(2, 3), d.integer(3, 5)}, kAny); }

/// The area of each trapezoid along `dim`.
Tensor trapezoids(C c) {
  const int64_t axis = c.axis("dim");
  const int64_t count = c[0].shape[axis] - 1;
  if (count < 1) reject("axis {} needs two elements", axis);
  const Tensor heights = map([](X a, X b) { return 0.5 * (a + b); }, sliced(c[0], axis, 0, count),
                             sliced(c[0], axis, 1, count));
  if (!c.has(1)) return map([&](X height) { return height * c.real("dx"); }, heights);
  expect_shape(c[1], "x", c[0].shape);
  return map(std::multiplies(), heights, result_of("diff", {c[1]}, {{"dim", axis}}));
}

Shape draw_samples(Draw& d) {
  Shape shape(d.integer(1, 3));
  for (int64_t& size : shape) size = d.integer(1, 3);
  shape[d.axis("dim", shape)] = d.integer(3, 5);
  d.shaped_operand(shape, kAny);
  return shape;
}

Op integral(const char* name, const char* adding) {
  return {.name = name,
          .operands = {{"y"}, {"x", Role::kReal, true}},
          .attributes = {real("dx", 1), integer("dim", -1)},
          .traits = kSums | kComplex,
          .draw =
              [](Draw& d) {
                d.optional_operand(draw_samples(d));
                d.set("dx", d.coefficient());
              },
          .forward =
              [adding](C c) {
                const Attribute axis = adding == std::string_view("sum")
                                           ? Attribute(Ints{c.axis("dim")})
                                           : c.axis("dim");
                return result_of(adding, {trapezoids(c)}, {{"dim", axis}});
              }};
}

Tensor gradient(C c) {
  const int64_t order = c.at_least("edge_order", 1);
  if (order > 2 || c[0].shape[c.axis("dim")] <= order)
    reject("edge_order must be 1 or 2, and below the length");
  if (c.real("spacing") == 0) reject("spacing must not be zero");
  return map_lanes(c[0], {c.axis("dim")}, [&](Lane lane) {
    const std::vector<Scalar> y(lane.begin(), lane.end());
    const auto at_edge = [&](const auto& from) {
      const Scalar first = from[1] - from[0];
      return order == 1 ? first : 1.5 * first - 0.5 * (from[2] - from[1]);
    };
    for (size_t i = 1; i + 1 < y.size(); ++i) lane[i] = 0.5 * (y[i + 1] - y[i - 1]);
    lane.front() = at_edge(y.begin());
    lane.back() = -at_edge(y.rbegin());
    for (Scalar& x : lane) x = x / c.real("spacing");
  });
}

Tensor segment_reduce(C c) {
  expect_rank(c[0], "data", 1, 8);
  const Ints& lengths = c.integers("lengths");
  if (lengths.empty() || std::ranges::min(lengths) < 1 ||
      std::reduce(lengths.begin(), lengths.end()) != c[0].shape[0])
    reject("lengths must be positive, and add up to the number of rows");
  const std::string& how = c.choice("reduce");
  std::vector<Tensor> rows;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    rows.push_back(result_of(how == "max" || how == "min" ? "a" + how : how,
                             {sliced(c[0], 0, start, length)}, {{"dim", Ints{0}}}));
    start += length;
  }
  return result_of("stack", rows);
}

void draw_segments(Draw& d) {
  Ints lengths;
  for (int64_t left = d.operand({.min_rank = 1, .max_rank = 3, .non_empty = true})[0]; left > 0;
       left -= lengths.back())
    lengths.push_back(d.integer(1, left));
  d.set("lengths", lengths);
  d.set("reduce", std::string(d.one_of({"sum", "mean", "max", "min", "prod"})));
}

void draw_sum_to_size(Draw& d) {
  Shape shape = d.operand(kHasAxis);
  shape.erase(shape.begin(), shape.begin() + d.integer(0, std::ssize(shape) - 1));
  for (int64_t& size : shape) size = d.chance(0.4) ? 1 : size;
  d.set("size", shape);
}

Tensor sum_to_size(C c) {
  Shape shape = c.integers("size");
  if (shape.empty() || !broadcasts_to(shape, c[0].shape))
    reject("size must have an axis, and broadcast to the input");
  shape.insert(shape.begin(), c[0].shape.size() - shape.size(), 1);
  Axes axes;
  for (int64_t axis = 0; axis < c[0].rank(); ++axis) {
    if (shape[axis] != c[0].shape[axis]) axes.push_back(axis);
  }
  return reshaped(axes.empty() ? c[0] : reduce(c[0], axes, true, accumulated), c.integers("size"));
}

}  // namespace

std::vector<Op> statistics_ops() {
  const std::vector<Op> reductions = reduction_ops();
  const std::vector<Op> ordering = ordering_ops();
  return {
      both("var_mean", reductions, "var", "mean"),
      both("std_mean", reductions, "std", "mean"),
      variant("norm", reductions, "vector_norm"),
      aminmax(ordering),
      mode(ordering),
      {.name = "cov",
       .attributes = {integer("correction", 1)},
       .traits = kComplex,
       .draw =
           [](Draw& d) {
             draw_observations(d);
             d.set("correction", d.integer(0, 1));
           },
       .forward = [](C c) { return covariance(c[0], c.at_least("correction", 0)); }},
      {.name = "corrcoef",
       .traits = kComplex | kComposite,
       .draw = draw_observations,
       .forward = corrcoef},
      integral("trapezoid", "sum"),
      integral("cumulative_trapezoid", "cumsum"),
      {.name = "gradient",
       .attributes = {real("spacing", 1), integer("dim"), integer("edge_order", 1)},
       .traits = kLinear | kComplex,
       .draw =
           [](Draw& d) {
             draw_samples(d);
             d.set("spacing", d.one_of({1.0, 0.5, -2.0}));
             d.set("edge_order", d.integer(1, 2));
           },
       .forward = gradient},
      {.name = "segment_reduce",
       .operands = {{"data"}},
       .attributes = {choice("reduce", {"sum", "mean", "max", "min", "prod"}),
                      integers("lengths", {1})},
       .draw = draw_segments,
       .forward = segment_reduce},
      {.name = "sum_to_size",
       .attributes = {integers("size", {1})},
       .traits = kLinear | kSums | kComplex | kMayAlias,
       .draw = draw_sum_to_size,
       .forward = sum_to_size},
  };
}

}  // namespace gradfuzz
