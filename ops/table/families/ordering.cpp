#include <algorithm>

#include "ops/table/families/shorthand.h"

namespace gradfuzz {
namespace {

/// A lane in ascending order. Only the elements that are read report their margins, so a tie
/// among the others is no kink.
class Ranking {
 public:
  explicit Ranking(Scalars lane) : sorted_(lane.begin(), lane.end()) {
    if (std::ranges::any_of(lane, [](const Scalar& x) { return std::isnan(x.value()); })) {
      reject("NaN has no place in an order");
    }
    std::ranges::stable_sort(sorted_, {}, &Scalar::value);
  }

  Scalar operator[](int64_t rank) const {
    std::vector<Scalar> rest(sorted_.begin() + rank, sorted_.end());
    rest.front() = maximum(Scalars(sorted_).first(rank + 1));
    return minimum(rest);
  }

 private:
  std::vector<Scalar> sorted_;
};

/// The first `count` in order along `dim`.
Tensor leading(C c, int64_t count, bool descending) {
  const int64_t axis = c.axis("dim");
  const Tensor ordered = map_lanes(c[0], {axis}, [&](Lane lane) {
    const Ranking ranking(lane);
    for (int64_t i = 0; i < count; ++i)
      lane[i] = ranking[descending ? std::ssize(lane) - 1 - i : i];
  });
  return sliced(ordered, axis, 0, count);
}

int64_t count_in(C c, int64_t least) {
  const int64_t k = c.at_least("k", least);
  const int64_t size = c[0].shape[c.axis("dim")];
  if (k > size) reject("k is {}, but the axis has size {}", k, size);
  return k;
}

void draw_topk(Draw& d) {
  const Shape shape = d.operand(kHasElements);
  const int64_t size = shape[d.axis("dim", shape)];
  d.set("k", d.chance(0.04) ? 0 : d.integer(1, size));
  d.set("largest", d.chance(0.5));
}

/// Takes one number from each lane along `dim`. `draw_own` is given the lane's length.
Op statistic(
    const char* name, Scalar (*fold)(Scalars, C), std::vector<AttributeSpec> attributes = {},
    void (*draw_own)(Draw&, int64_t) = [](Draw&, int64_t) {}) {
  const bool is_ranked = std::ranges::count(attributes, "k", &AttributeSpec::name) > 0;
  attributes.insert(attributes.end(), {integer("dim"), flag("keepdim")});
  return {.name = name,
          .attributes = std::move(attributes),
          .draw =
              [draw_own](Draw& d) {
                const Shape shape = d.operand(kHasElements);
                draw_own(d, shape[d.axis("dim", shape)]);
                d.set("keepdim", d.chance(0.4));
              },
          .forward =
              [fold, is_ranked](C c) {
                if (c[0].size() == 0) reject("the input must not be empty");
                if (is_ranked) count_in(c, 1);
                return reduce(c[0], {c.axis("dim")}, c.flag("keepdim"),
                              [&](Scalars lane) { return fold(lane, c); });
              }};
}

Scalar quantile(Scalars lane, C c) {
  const double q = c.real("q");
  if (!(q >= 0 && q <= 1)) reject("q must be between 0 and 1");
  const Scalar place = Scalar(q) * static_cast<double>(lane.size() - 1);
  const double whole = std::floor(place.value());
  const Ranking ranking(lane);
  const Scalar below = ranking[static_cast<int64_t>(whole)];
  const Scalar above = place.value() == whole ? below : ranking[static_cast<int64_t>(whole) + 1];
  return below + (place - whole) * (above - below);
}

void cumulative_minimum(Lane lane) {
  for (size_t i = 1; i < lane.size(); ++i) lane[i] = minimum(lane.subspan(i - 1, 2));
}

}  // namespace

std::vector<Op> ordering_ops() {
  return {
      {.name = "sort",
       .attributes = {integer("dim"), flag("descending")},
       .draw =
           [](Draw& d) {
             d.axis("dim", d.operand(kHasAxis));
             d.set("descending", d.chance(0.5));
           },
       .forward = [](C c) { return leading(c, c[0].shape[c.axis("dim")], c.flag("descending")); }},
      {.name = "topk",
       .attributes = {integer("k", 1), integer("dim"), flag("largest", true)},
       .draw = draw_topk,
       .forward = [](C c) { return leading(c, count_in(c, 0), c.flag("largest")); }},
      statistic(
          "kthvalue", [](Scalars x, C c) { return Ranking(x)[count_in(c, 1) - 1]; },
          {integer("k", 1)}, [](Draw& d, int64_t size) { d.set("k", d.integer(1, size)); }),
      statistic("median", [](Scalars x, C) { return Ranking(x)[(std::ssize(x) - 1) / 2]; }),
      statistic("max", [](Scalars x, C) { return maximum(x); }),
      statistic("min", [](Scalars x, C) { return minimum(x); }),
      {.name = "cummin",
       .attributes = {integer("dim")},
       .draw = [](Draw& d) { d.axis("dim", d.operand(kHasAxis)); },
       .forward = [](C c) { return map_lanes(c[0], {c.axis("dim")}, cumulative_minimum); }},
      statistic("quantile", quantile, {real("q", 0.5)},
                [](Draw& d, int64_t) {
                  d.set("q", d.one_of({0.5, 0.25, 0.75, 0.125, 0.875, 0.0, 1.0}));
                }),
  };
}

}  // namespace gradfuzz
