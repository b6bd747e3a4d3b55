#include <algorithm>

#include "ops/table/families/distances.h"

namespace gradfuzz {
namespace {

void draw_axes(Draw& d, const Shape& shape, int64_t most) {
  if (d.chance(0.25)) return;
  const int64_t rank = std::max<int64_t>(std::ssize(shape), 1);
  d.set("dim", d.axes(d.chance(0.7) ? 1 : d.integer(1, std::min(most, rank)), rank));
  d.set("keepdim", d.chance(0.4));
}

using CallFold = Scalar (*)(Scalars, const Call&);

/// A reduction over the axes in `dim`, or over all of them if it is empty.
Op reduction(const char* name, CallFold fold, Want want, unsigned traits = 0,
             int64_t most_axes = 8) {
  return {.name = name,
          .attributes = {integers("dim"), flag("keepdim")},
          .traits = traits,
          .draw = [=](Draw& d) { draw_axes(d, d.operand(want), most_axes); },
          .forward =
              [=](const Call& c) {
                const Ints& axes = c.integers("dim");
                if (want.non_empty && c[0].size() == 0) reject("the input must not be empty");
                if (std::ssize(axes) > most_axes) reject("dim may hold only {} axis", most_axes);
                if (axes.empty() && c.flag("keepdim")) reject("keepdim needs an axis in dim");
                return reduce(c[0], axes, c.flag("keepdim"),
                              [&](Scalars lane) { return fold(lane, c); });
              }};
}

/// Adds an attribute that is drawn from a list.
template <class T>
Op with(Op op, const char* name, std::vector<T> values) {
  op.attributes.push_back({name, values.front()});
  op.draw = [draw = op.draw, name, values](Draw& d) {
    draw(d);
    d.set(name, values[d.integer(0, std::ssize(values) - 1)]);
  };
  return op;
}

Op lanewise(const char* name, void (*update)(Lane), Domain domain, unsigned traits = 0) {
  return {
      .name = name,
      .attributes = {integer("dim")},
      .traits = traits,
      .draw = [domain](Draw& d) { d.axis("dim", d.operand({.domain = domain})); },
      .forward = [update](const Call& c) { return map_lanes(c[0], {c.integer("dim")}, update); }};
}

Scalar product(Scalars factors, const Call&) {
  Scalar total = 1.0;
  for (X factor : factors) total = total * factor;
  return total;
}

Scalar variance(Scalars lane, const Call& c) {
  const int64_t freedom = std::ssize(lane) - c.at_least("correction", 0);
  if (c.integer("correction") > 1) reject("correction must be 0 or 1");
  if (freedom <= 0) reject("{} elements leave no degree of freedom", lane.size());
  const Scalar center = mean(lane);
  Scalar total = 0.0;
  for (X x : lane) {
    const Scalar deviation = x - center;
    total = total + squared_magnitude(deviation);
  }
  return total / static_cast<double>(freedom);
}

/// The checks of `variance` are made here too, as a hollow tensor has no lane to give it.
Op with_correction(Op op) {
  op.forward = [forward = op.forward](const Call& c) {
    Results results = forward(c);
    const int64_t correction = c.at_least("correction", 0);
    if (correction > 1) reject("correction must be 0 or 1");
    if (c[0].size() <= correction * results.tensors[0].size())
      reject("1 element leaves no degree of freedom");
    return results;
  };
  return with<int64_t>(std::move(op), "correction", {1, 0});
}

Scalar vector_norm(Scalars lane, const Call& c) { return p_norm(lane, c, "ord"); }

void cumulative_sum(Lane lane) {
  for (size_t i = 1; i < lane.size(); ++i) lane[i] = lane[i - 1] + lane[i];
}

void cumulative_product(Lane lane) {
  Scalar total = 1.0;
  for (Scalar& x : lane) x = total = total * x;
}

void cumulative_log_sum_exp(Lane lane) {
  lane[0] = log_sum_exp(lane.first(1));
  for (size_t i = 1; i < lane.size(); ++i) lane[i] = log_sum_exp(lane.subspan(i - 1, 2));
}

void cumulative_maximum(Lane lane) {
  for (size_t i = 1; i < lane.size(); ++i) lane[i] = maximum(lane.subspan(i - 1, 2));
}

void softmax(Lane lane) {
  const double shift = exp_shift(lane);
  for (Scalar& x : lane) x = exp(x - shift);
  const Scalar scale = reciprocal(sum(lane));
  for (Scalar& x : lane) x = x * scale;
}

void log_softmax(Lane lane) {
  const Scalar total = log_sum_exp(lane);
  for (Scalar& x : lane) x = x - total;
}

}  // namespace

std::vector<Op> reduction_ops() {
  const Want some{.non_empty = true};
  return {
      reduction(
          "sum", [](Scalars x, C) { return accumulated(x); }, {},
          kLinear | kStandIn | kSums | kComplex),
      reduction(
          "mean", [](Scalars x, C) { return accumulated(x) / static_cast<double>(x.size()); }, some,
          kLinear | kComplex),
      allowing_division(reduction("prod", product, {}, kMultiplies | kComplex, 1)),
      reduction(
          "amax", [](Scalars x, C) { return maximum(x); }, some),
      reduction(
          "amin", [](Scalars x, C) { return minimum(x); }, some),
      reduction(
          "logsumexp", [](Scalars x, C) { return log_sum_exp(x); },
          {.non_empty = true, .domain = Domain::kLogits}, kComplex),
      real_valued(with_correction(reduction("var", variance, some))),
      real_valued(with_correction(reduction(
          "std", [](Scalars x, C c) { return sqrt(variance(x, c)); }, some))),
      real_valued(with<double>(reduction("vector_norm", vector_norm, some, kSums), "ord",
                               {2, 2, 1, 3, 4, 1.5, INFINITY})),
      lanewise("cumsum", cumulative_sum, Domain::kAny, kLinear | kInPlace | kSums | kComplex),
      allowing_division(
          lanewise("cumprod", cumulative_product, Domain::kAny, kInPlace | kMultiplies | kComplex)),
      lanewise("logcumsumexp", cumulative_log_sum_exp, Domain::kAny),
      lanewise("cummax", cumulative_maximum, Domain::kAny),
      lanewise("softmax", softmax, Domain::kLogits),
      lanewise("log_softmax", log_softmax, Domain::kAny),
  };
}

}  // namespace gradfuzz
