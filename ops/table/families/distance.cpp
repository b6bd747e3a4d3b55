#include <algorithm>
#include <array>

#include "ops/table/families/distances.h"

namespace gradfuzz {
namespace {

using enum Domain;

double order(const Call& c, const char* attribute = "p") {
  if (!(c.real(attribute) >= 1)) reject("{} must be at least 1", attribute);
  return c.real(attribute);
}

double positive_real(const Call& c, const char* name) {
  if (!(c.real(name) > 0)) reject("{} must be positive", name);
  return c.real(name);
}

void expect_elements(const Tensor& x) {
  if (x.size() == 0) reject("the operands must not be empty");
}

Tensor norms(const Tensor& x, const Axes& axes, const Call& c, bool keep_axes = false) {
  expect_elements(x);
  return reduce(x, axes, keep_axes, [&](Scalars lane) { return p_norm(lane, c); });
}

/// Whether every norm of a lane is well below a bound. An op that ignores such a norm is smooth
/// at zero, although the norm is not.
bool is_well_below(Scalars lane, double bound) {
  const double each = bound / static_cast<double>(lane.size());
  if (!std::ranges::all_of(lane, [&](X x) { return std::abs(x.value()) < each / 2; })) return false;
  for (X x : lane) {
    compare(x, -each);
    compare(x, each);
  }
  return true;
}

Tensor cosine_similarity(const Call& c) {
  expect_shape(c[1], "x2", c[0].shape);
  expect_elements(c[0]);
  const Axes axes{c.axis("dim")};
  const auto to_unit = [&](Lane lane) {
    Scalar squares = 0.0;
    for (X x : lane) squares = squares + x * x;
    const Scalar scale = reciprocal(above_eps(sqrt(squares), c));
    for (Scalar& x : lane) x = x * scale;
  };
  const Tensor first = map_lanes(c[0], axes, to_unit);
  return reduce(map(std::multiplies(), first, map_lanes(c[1], axes, to_unit)), axes, false, sum);
}

void draw_cosine_similarity(Draw& d) {
  const Shape shape = d.operand(kHasElements);
  d.shaped_operand(shape, kAny);
  d.axis("dim", shape);
  d.set("eps", d.one_of({0x1p-20, 0x1p-27, 0x1p-6}));
}

Tensor pairwise_distance(const Call& c) {
  expect_rank(c[0], "x1", 1, 2);
  return distances_of_rows(c[0], c[1], c, c.flag("keepdim"));
}

void draw_pairwise_distance(Draw& d) {
  d.shaped_operand(d.operand({.min_rank = 1, .max_rank = 2, .non_empty = true}), kAny);
  draw_p(d);
  d.set("eps", d.one_of({0x1p-10, 0x1p-20, 0.0, 0.25}));
  d.set("keepdim", d.chance(0.4));
}

Tensor with_new_axis(Tensor x, int64_t from_end) {
  x.shape.insert(x.shape.end() - from_end, 1);
  return x;
}

/// With more rows than this, the usual Euclidean formula is a matrix product, which cancels.
constexpr int64_t kMostDirectRows = 25;

Tensor cross_distances(const Call& c) {
  expect_rank(c[0], "x1", 2, 4);
  expect_rank(c[1], "x2", 2, 4);
  if (c[0].shape.back() != c[1].shape.back()) reject("the rows of x1 and x2 differ in length");
  const Tensor a = with_new_axis(c[0], 1);
  const Tensor b = with_new_axis(c[1], 2);
  if (order(c) != 2 || std::max(c[0].shape.end()[-2], c[1].shape.end()[-2]) <= kMostDirectRows) {
    return norms(map(std::minus(), a, b), {-1}, c);
  }
  const Tensor squares = map([](X u, X v) { return u * u + v * v - 2.0 * u * v; }, a, b);
  expect_elements(squares);
  return reduce(squares, {-1}, false, [](Scalars lane) { return sqrt(sum(lane)); });
}

void draw_cross_distances(Draw& d) {
  Shape shape = d.operand({.min_rank = 2, .max_rank = 4, .non_empty = true});
  shape.end()[-2] = d.chance(0.08) ? kMostDirectRows + 1 : d.integer(1, 4);
  if (d.chance(0.2)) shape.erase(shape.begin(), shape.end() - 2);
  d.shaped_operand(shape, kAny);
  draw_p(d);
}

Tensor distances_within(const Call& c) {
  expect_rank(c[0], "input", 2, 2);
  expect_elements(c[0]);
  order(c);
  const int64_t rows = c[0].shape[0];
  if (Hollow::is_on()) return hollow_sums({rows * (rows - 1) / 2}, c[0].shape[1]);
  Tensor result({rows * (rows - 1) / 2});
  auto next = result.data.begin();
  for (int64_t i = 0; i < rows; ++i) {
    const Tensor row = sliced(c[0], 0, i, 1);
    for (int64_t j = i + 1; j < rows; ++j) {
      *next++ = p_norm(map(std::minus(), row, sliced(c[0], 0, j, 1)).data, c);
    }
  }
  return result;
}

Tensor normalize(const Call& c) {
  expect_elements(c[0]);
  order(c);
  const double eps = positive_real(c, "eps");
  return map_lanes(c[0], {c.axis("dim")}, [&](Lane lane) {
    const Scalar scale = reciprocal(
        is_well_below(lane, eps) ? eps : maximum(std::array{p_norm(lane, c), Scalar(eps)}));
    for (Scalar& x : lane) x = x * scale;
  });
}

void draw_normalize(Draw& d) {
  d.axis("dim", d.operand(kHasElements));
  draw_p(d);
  d.set("eps", d.one_of({0x1p-20, 0x1p-20, 0x1p-10, 1.25}));
}

Tensor renorm(const Call& c) {
  expect_rank(c[0], "input", 2, 8);
  expect_elements(c[0]);
  order(c);
  const double most = c.real("maxnorm");
  if (most < 0) reject("maxnorm must not be negative");
  Axes others;
  for (int64_t axis = 0; axis < c[0].rank(); ++axis) {
    if (axis != c.axis("dim")) others.push_back(axis);
  }
  return map_lanes(c[0], others, [&](Lane lane) {
    Scalar scale = most > 0 ? 1.0 : 0.0;
    if (most > 0 && !is_well_below(lane, most)) {
      const Scalar norm = p_norm(lane, c);
      // This term makes the op jump a little at `maxnorm`.
      if (compare(norm, most) > 0) scale = most / (norm + 1e-7);
    }
    for (Scalar& x : lane) x = x * scale;
  });
}

void draw_renorm(Draw& d) {
  d.axis("dim", d.operand({.min_rank = 2, .non_empty = true}));
  draw_p(d);
  d.set("maxnorm", d.one_of({1.0, 0.5, 2.0, 4.0, 0.0}));
}

}  // namespace

Scalar p_norm(Scalars lane, const Call& c, const char* attribute) {
  const double p = order(c, attribute);
  std::vector<Scalar> terms;
  for (X x : lane) {
    // An even power needs no absolute value, and so has no kink at a zero element.
    const bool is_even = std::fmod(p, 2) == 0;
    if (is_even && x.is_complex()) {
      terms.push_back(pow(squared_magnitude(x), p / 2));
      continue;
    }
    const Scalar size = is_even ? x : abs(x);
    terms.push_back(std::isinf(p) ? size : pow(size, p));
  }
  return std::isinf(p) ? maximum(terms) : pow(sum(terms), 1 / p);
}

void draw_p(Draw& d) { d.set("p", d.one_of<double>({2, 2, 2, 1, 3, 4, 1.5, INFINITY})); }

Tensor distances_of_rows(const Tensor& a, const Tensor& b, const Call& c, bool keep_axis) {
  expect_shape(b, "the other operand", a.shape);
  const double eps = c.real("eps");
  return norms(map([eps](X u, X v) { return u - v + eps; }, a, b), {-1}, c, keep_axis);
}

Scalar above_eps(const Scalar& x, const Call& c) {
  const double eps = positive_real(c, "eps");
  if (compare(x, eps) > 0) return x;
  ++Tape::current().hazards().singularities;
  return eps;
}

std::vector<Op> distance_ops() {
  const AttributeSpec p = real("p", 2);
  return {
      {.name = "cosine_similarity",
       .operands = {{"x1"}, {"x2"}},
       .attributes = {integer("dim"), real("eps", 0x1p-20)},
       .draw = draw_cosine_similarity,
       .forward = cosine_similarity},
      real_valued({.name = "pairwise_distance",
                   .operands = {{"x1"}, {"x2"}},
                   .attributes = {p, real("eps", 0x1p-10), flag("keepdim")},
                   .draw = draw_pairwise_distance,
                   .forward = pairwise_distance}),
      {.name = "cdist",
       .operands = {{"x1"}, {"x2"}},
       .attributes = {p},
       .draw = draw_cross_distances,
       .forward = cross_distances},
      {.name = "pdist",
       .attributes = {p},
       .draw =
           [](Draw& d) {
             d.operand({.min_rank = 2, .max_rank = 2, .non_empty = true});
             draw_p(d);
           },
       .forward = distances_within},
      real_valued(
          {.name = "dist",
           .operands = {{"input"}, {"other"}},
           .attributes = {p},
           .draw =
               [](Draw& d) {
                 d.broadcast_operand(d.operand({.non_empty = true}), kAny, true);
                 draw_p(d);
               },
           .forward = [](const Call& c) { return norms(map(std::minus(), c[0], c[1]), {}, c); }}),
      {.name = "normalize",
       .attributes = {p, integer("dim"), real("eps", 0x1p-20)},
       .draw = draw_normalize,
       .forward = normalize},
      {.name = "renorm",
       .attributes = {p, integer("dim"), real("maxnorm", 1)},
       .draw = draw_renorm,
       .forward = renorm},
  };
}

}  // namespace gradfuzz
